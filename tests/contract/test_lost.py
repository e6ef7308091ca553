"""An encoder that knows when it is lost, and what it attends to, through every part."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from dtamer.runtime import Agent, Axes, InputError
from dtamer.runtime.activities import deploy, teach
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.activities.rebuild import load_player
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.display.picture import INKS
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.statusline import StatusLine
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.specs import Pace, TaskSpec, action_spec
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.interface import Outcome
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.export import policy_graph
from dtamer.trainer.export.graph import Graph
from dtamer.trainer.export.policy import export_taught
from dtamer.trainer.review.film import sights

LIT, DARK = np.full((16, 16, 3), 255, np.uint8), np.zeros((16, 16, 3), np.uint8)
LIT[8:, :] = 0
NAMES = ["idle", "left", "right"]


def handmade(kinds=1, **claims):
    """Lost from the second dark frame, until the next lit one. It attends to bright quarters."""
    graph, size = Graph(), 3 * kinds + 5
    frames = graph.input("frames", onnx.TensorProto.UINT8, ["N", 8, 8, 3])
    memory = graph.input("memory", onnx.TensorProto.FLOAT, ["N", size])
    pixels = graph.Reshape(graph.Cast(frames, to=onnx.TensorProto.FLOAT), [0, 2, 4, 2, 4, 3])
    quarters = graph.Div(graph.Flatten(graph.ReduceMean(pixels, [2, 4, 5])), 255.0)
    dark = graph.Cast(graph.Less(graph.ReduceMax(quarters, [1]), 0.1), to=onnx.TensorProto.FLOAT)
    novelty = graph.Mul(dark, graph.Add(graph.Gather(memory, [3 * kinds], axis=1), 0.75))
    places = [graph.Add(graph.Mul(dark, 0.0), [1.0, -0.25, 0.25])] * kinds
    graph.output("features", quarters, ["N", 4])
    graph.output("next_memory", graph.Concat(*places, novelty, quarters, axis=1), ["N", size])
    info = {"version": 2, "kind": "encoder", "arch": "places", "task": None, "crop": None}
    info |= {"frame_shape": [16, 16], "size": [8, 8], "features": 4, "memory": size, "made": {}}
    info |= {"kinds": kinds, "novelty": True, "attention": [2, 2]}
    model = graph.model("handmade")
    onnx.helper.set_model_props(model, {"dtamer": json.dumps(info | claims)})
    return model.SerializeToString()


@pytest.mark.parametrize("kinds", [0, 2])
def test_a_stream_reads_each_part_of_the_memory(kinds):
    stream, lost = Encoder(handmade(kinds), "handmade").bind(), []
    for frame in (LIT, DARK, DARK, LIT):
        stream.encode(frame)
        lost.append(stream.lost)
    assert lost == [False, False, True, False]
    assert stream.attention().tolist() == [[1, 1], [0, 0]]
    assert stream.places().tolist() == [[1, -0.25, 0.25]] * kinds


def test_an_encoder_that_claims_neither_is_never_lost():
    stream = Encoder(handmade(novelty=False, attention=None), "handmade").bind()
    for _ in range(3):
        stream.encode(DARK)
    assert not stream.lost and not stream.attention().size


@pytest.mark.parametrize(
    "claim",
    [{"attention": each} for each in ([2, 3], [-2, -2], [2.0, 2], [4], "ab")]
    + [{"novelty": 2}, {"novelty": "yes"}],
)
def test_parts_that_the_memory_cannot_have_are_refused(claim):
    with pytest.raises(InputError, match="damaged or not an encoder"):
        Encoder(handmade(**claim), "handmade")


def test_a_new_episode_does_not_forget_that_it_is_lost():
    agent = Agent(Encoder(handmade(), "handmade"), NAMES)
    assert not agent.lost and not Agent("vector", NAMES).lost
    for _ in range(2):
        agent.act(DARK)
    agent.new_episode()
    agent.act(DARK)
    assert agent.lost
    agent.act(LIT)
    assert not agent.lost


class Room(Watcher):
    """A task that is dark at decisions 3 to 7. `script` has the events to send after each."""

    name, options, stale = "room", Options(), False

    def __init__(self, actions=NAMES, idle=0, robot=True, script=()):
        self.spec = TaskSpec(action_spec(actions, idle), pace=Pace(5), robot=robot)
        self.settings, self.script = {"robot": robot}, dict(script)
        self.steps, self.moved, self.stopped = [], set(), set()

    def source(self, inbox, status=None):
        self.inbox = inbox
        return self

    def observe(self):
        return DARK if 3 <= len(self.steps) <= 7 else LIT

    show = observe

    def reset(self):
        pass

    def apply(self, action, film):
        self.moved.add(len(self.steps))
        return Outcome(action, done=not self.spec.robot and len(self.steps) == 9)

    def hold(self):
        self.moved.add(len(self.steps) - 1)
        return True

    def stop(self):
        self.stopped.add(len(self.steps))

    def on_step(self, step):
        for kind, value in self.script.get(len(self.steps), ()):
            self.inbox.put(kind, "test", value)
        self.steps.append(step)


@pytest.fixture(autouse=True)
def virtual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in (deploy, teach):
        monkeypatch.setattr(module, "RealClock", VirtualClock)


def taught(room, steps=10, learner="judged"):
    agent = Agent(Encoder(handmade(), "h"), room.spec.actions, learner=learner, rate=5)
    teach.teach(
        Path("run"), room, agent, teach.Sitting(steps / 300, source=room.source, unattended=True)
    )
    return agent


@pytest.mark.parametrize("path", ["run", "run/agent.npz", "policy.onnx"])
@pytest.mark.parametrize("actions, idle", [(NAMES, 0), (NAMES, None), (Axes({"x": (-1, 1)}), 0)])
def test_a_deployed_robot_waits_while_it_is_lost(path, actions, idle, capsys):
    taught(Room(actions, idle))
    export_taught(Path("run"), Path("policy.onnx"))
    room = Room(actions, idle)
    deploy.deploy(load_player(Path(path)), room, [], 10 / 300, [room], unattended=True)
    assert room.moved == {0, 1, 2, 3, 8, 9} and room.stopped >= {4, 5, 6, 7}
    assert [step.t for step in room.steps] == pytest.approx(np.arange(10) / 5)
    _, lost, found = capsys.readouterr().out.splitlines()  # the first is from teaching
    assert "check the lens" in lost and "by itself" in lost and "again" in found


@pytest.mark.parametrize(
    "script, moved",
    [
        ({4: [(Kind.STOP, 1), (Kind.STOP, 0)], 5: [(Kind.PAUSE, 0)] * 2}, {8, 9}),
        ({4: [(Kind.GUIDE, 1)], 6: [(Kind.GUIDE, -1)]}, {5, 6, 8, 9}),
    ],
    ids=["a release does not move it", "a person can guide it"],
)
def test_a_lost_robot_and_a_person(script, moved):
    room, agent = Room(script=script), Agent(Encoder(handmade(), "h"), NAMES).player()
    Loop(agent, room, inbox := Inbox(VirtualClock()), [room.source(inbox)]).run(3)
    assert room.moved & set(range(4, 10)) == moved
    assert all(room.steps[step].guided for step in moved - {8, 9})


def test_a_game_never_waits_and_nor_does_its_policy():
    agent = taught(Room(idle=2, robot=False))
    export_taught(Path("run"), Path("policy.onnx"))
    games = []
    for player in agent, load_player(Path("policy.onnx")):
        evaluate(player, room := Room(idle=2, robot=False), 1, [room])
        assert room.moved == set(range(10)) and room.steps[5].lost
        games.append([step.applied for step in room.steps])
    assert games[0] == games[1]


@pytest.mark.parametrize("learner", ["judged", "paper", "episodic"])
def test_a_robots_bare_policy_is_idle_while_it_is_lost(learner):
    taught(Room(idle=2, script={0: [(Kind.GUIDE, 1)]}), learner=learner)
    export_taught(Path("run"), Path("policy.onnx"))
    policy = onnxruntime.InferenceSession("policy.onnx")
    index = json.loads(policy.get_modelmeta().custom_metadata_map["dtamer"])["novelty_at"]
    memory, agent = np.zeros(policy.get_inputs()[-1].shape, np.float32), Agent.load("run").player()
    for frame, lost in (LIT, False), (DARK, False), (DARK, True), (LIT, False):
        action, memory = policy.run(None, {"observation": frame, "memory": memory})
        own = agent.act(frame)
        assert (memory[index] > 1) == lost and action == (2 if lost else own)


def test_a_policy_that_would_not_wait_is_not_written(monkeypatch):
    taught(Room(idle=2, script={0: [(Kind.GUIDE, 1)]}), learner="paper")
    monkeypatch.setattr("dtamer.trainer.export.policy.generate_games", lambda _: [[DARK] * 3])
    export_taught(Path("run"), Path("good.onnx"))
    monkeypatch.setattr(policy_graph, "NOVEL", 99.0)
    with pytest.raises(InputError, match="actions differ"):
        export_taught(Path("run"), Path("policy.onnx"))


def test_teaching_goes_on_and_the_log_keeps_when_it_was_lost(dtamer):
    def lost(run):
        found = json.loads(dtamer("inspect", run, "--json"))
        return found["lost_at"], found["seconds_lost"]

    taught(room := Room())
    assert room.moved == set(range(10)) and lost("run") == ([0.8], 0.8)
    Path("same.onnx").write_bytes(handmade(0))
    Path("sure.onnx").write_bytes(handmade(novelty=False))
    dtamer("replay", "run", "--out", "again")
    for name in "same", "sure":
        dtamer("replay", "run", "--encoder", f"{name}.onnx", "--out", name)
    assert lost("again") == lost("same") == lost("run") and lost("sure") == ([], 0)


def test_a_run_that_ended_lost_is_resumed(monkeypatch):
    taught(Room(), steps=6)
    monkeypatch.setattr(teach, "open_taught", lambda *_: nullcontext(room))
    room = Room()
    teach.resume(Run("run"), teach.Sitting(10 / 300, source=room.source, unattended=True))
    with Run("run") as run:
        assert np.ravel(run.lost()) == pytest.approx([0.8, 1.2, 2.0, 2.8])


@pytest.mark.parametrize("learning", [False, True])
def test_the_status_line_says_so_within_80_columns(learning):
    room, inbox, agent = Room(), Inbox(VirtualClock()), Agent(Encoder(handmade(), "h"), NAMES)
    agent.learning, (reader, writer) = learning, os.pipe()
    status = Status(inbox, room, agent, 60)
    Loop(agent, room, inbox, [status, room, line := StatusLine(writer, status, "R")]).run(1.1)
    line.on_event(None)
    os.close(writer)
    with open(reader, "rb") as pipe:
        shown = pipe.read().decode().split("\r")[-2]
    assert "or take it back" in shown and ("Waiting" in shown) != learning


def test_the_review_shows_rings_attention_and_when_it_was_lost(dtamer, browser):
    taught(Room())
    with Run("run") as run:
        first = next(sights(run))
    assert (first == INKS[0]).all(2).any() and first[5, 5, 0] > 250 > first[200, 5, 0] > 100
    dtamer("review", "run")
    browser.get(Path("run.html").resolve().as_uri())
    shown = []
    for _ in range(10):
        shown.append(browser.find_element("id", "lost").is_displayed())
        browser.find_element("id", "on").click()
    assert np.flatnonzero(shown).tolist() == [4, 5, 6, 7]


@pytest.mark.parametrize("actions", [NAMES, Axes({"x": (-1, 1), "y": (1, 2)})])
def test_with_no_idle_action_a_robots_bare_policy_gives_no_action_while_it_is_lost(actions):
    taught(Room(actions, idle=None))
    export_taught(Path("run"), Path("policy.onnx"))
    policy = onnxruntime.InferenceSession("policy.onnx")
    memory = np.zeros(policy.get_inputs()[-1].shape, np.float32)
    for frame, lost in (LIT, False), (DARK, False), (DARK, True), (LIT, False):
        action, memory = policy.run(None, {"observation": frame, "memory": memory})
        assert (action == 3 if actions is NAMES else action.size == 0) == lost
