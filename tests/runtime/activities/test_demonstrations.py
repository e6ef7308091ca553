"""`train --demos` and `pretrain --frames`, on each format as its own library lays it out."""

import io
import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import av
import gymnasium
import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import FrameStackObservation
from PIL import Image

from dtamer.runtime import Agent, Axes, InputError, teach
from dtamer.runtime.activities.demonstrate import read_examples
from dtamer.runtime.activities.play import play
from dtamer.runtime.encoders.preprocess import reduce
from dtamer.runtime.learners import judged
from dtamer.runtime.learners.plugin import import_learner
from dtamer.runtime.storage.runlog import Recorder, Run
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer import first_encoder
from dtamer.trainer.data.collect import InColour
from dtamer.trainer.data.frames import read_frames

QUICKLY = "--feedback", "simulated", "--headless", "--minutes", 0.1
CATCH = "dtamer/Catch-v0"


@pytest.fixture(autouse=True)
def short_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(judged, "FIT_UPDATES", 100)
    monkeypatch.chdir(tmp_path)


class Car:
    actions = Axes({"throttle": (-1, 1), "steering": (-1, 1)})
    teach_rate = 20

    def camera(self):
        return grey(0)

    def apply(self, action):
        raise AssertionError

    def stop(self):
        pass


class Arm(Car):
    actions = Axes({"elbow": (-100, 100), "wrist": (-100, 100)})
    teach_rate, teach_relative = 10, True

    def sensors(self):
        return {"elbow": 0, "wrist": 0}


class Reach(gymnasium.Env):
    observation_space = Dict(hand=Box(-1, 1, (2,)), goal=Box(-1, 1, (2,)), side=Discrete(2))
    action_space = Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        return {"hand": np.zeros(2, "f4"), "goal": np.ones(2, "f4"), "side": 0}, {}


def grey(level, size=(48, 64)):
    return np.full((*size, 3), level, np.uint8)


def examples(path, env, observe=None, said=None, **options):
    with closing(open_task(env, 0, Options(observe, **options))) as task:
        return list(read_examples(Path(path), task, 0, ([] if said is None else said).append))


def levels(frames):
    return [round(frame.mean() / 8) for frame in frames]


def lengths(episodes):
    episodes = list(episodes)
    return [episodes.count(each) for each in dict.fromkeys(episodes)]


def write_tub(folder, count=12, deleted=(3, 4), size=(48, 64)):
    (folder / "images").mkdir(parents=True)
    names = [f"catalog_{n}.catalog" for n in range(-(-count // 5))]
    for index in range(count):
        image = f"{index}_cam_image_array_.jpg"
        Image.fromarray(grey(8 * index, size)).save(folder / "images" / image)
        record = {"_index": index, "_timestamp_ms": 50 * index, "cam/image_array": image}
        record |= {"user/angle": index / 20, "user/throttle": 0.5, "user/mode": "user"}
        with (folder / names[index // 5]).open("a") as file:
            print(json.dumps(record), file=file)
    catalogs = {"paths": names, "current_index": count, "max_len": 5, "deleted_indexes": deleted}
    (folder / "manifest.json").write_text("\n".join(map(json.dumps, [[], [], {}, {}, catalogs])))
    return folder


def write_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", 30, options={"qmax": "2"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in [*(av.VideoFrame.from_ndarray(each) for each in frames), None]:
            container.mux(stream.encode(frame))


def write_table(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)


def write_lerobot(root, version, kind):
    """Three episodes of 9 frames at 30 a second. Frame n has the grey 8n from the top camera."""
    joints = {"dtype": "float32", "shape": [2], "names": ["wrist.pos", "elbow.pos"]}
    cameras = {"observation.images.hand": (32, 32), "observation.images.top": (48, 64)}
    features = {key: {"dtype": kind, "shape": [*size, 3]} for key, size in cameras.items()}
    info = {"codebase_version": version, "fps": 30, "chunks_size": 1000, "total_frames": 27}
    info["features"] = features | {"action": joints, "observation.state": joints}
    rows = [
        {"episode_index": n // 9, "timestamp": n % 9 / 30, "action": [n, -n / 2]}
        | {"observation.state": [n - 1, 0.0]}
        for n in range(27)
    ]
    old, places = version == "v2.1", [{"episode_index": e} for e in range(3)]
    files = [range(9), range(9, 18), range(18, 27)] if old else [range(18), range(18, 27)]
    info["video_path"] = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    if old:
        info["video_path"] = (
            "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
        )
    for key, size in cameras.items():
        for n, row in enumerate(rows if kind == "image" else ()):
            Image.fromarray(grey(8 * n, size)).save(png := io.BytesIO(), "PNG")
            row[key] = {"bytes": png.getvalue(), "path": "frame.png"}
        for k, numbers in enumerate(files if kind == "video" else ()):
            at = {"episode_chunk": 0, "chunk_index": 0, "episode_index": k, "file_index": k}
            path = root / info["video_path"].format(video_key=key, **at)
            write_video(path, [grey(8 * n, size) for n in numbers])
        for e, place in enumerate(places):
            at = {"chunk_index": 0, "file_index": e // 2, "from_timestamp": e % 2 * 0.3}
            place |= {f"videos/{key}/{name}": value for name, value in at.items()}
    for k, numbers in enumerate(files):
        name = f"episode_{k:06}" if old else f"file-{k:03}"
        write_table(root / f"data/chunk-000/{name}.parquet", [rows[n] for n in numbers])
    (root / "meta").mkdir()
    if not old:
        write_table(root / "meta/episodes/chunk-000/file-000.parquet", places)
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def write_cartpole(path="shown.npz", steps=200, **changes):
    states = np.random.default_rng(0).normal(0, 0.1, (steps, 4)).astype("f4")
    np.savez(path, **{"observations": states, "actions": (states[:, 2] > 0) * 1} | changes)
    return path


def same_learning(one, other):
    ours, theirs = (Agent.load(path).snapshot().arrays for path in (one, other))
    return all(np.array_equal(ours[name], theirs[name]) for name in ours.keys() | theirs.keys())


def test_a_tub_gives_its_axes_by_name_without_deleted_or_broken_records(tmp_path):
    tub, said = write_tub(tmp_path / "tub"), []
    (tub / "images/8_cam_image_array_.jpg").write_bytes(b"")
    with (tub / "catalog_2.catalog").open("a") as file:
        file.write('{"_index": 12, "cam/im')
    found, kept = examples(tub, Car(), said=said), [0, 1, 2, 5, 6, 7, 9, 10, 11]
    assert levels(each.image for each in found) == kept
    assert np.allclose([each.action for each in found], [[0.5, n / 20] for n in kept])
    assert lengths(each.episode for each in found) == [3, 3, 3]
    assert "8_cam_image_array_.jpg" in said[-1]
    footage = read_frames(tub, tmp_path, InColour()).footage
    assert (levels(footage.frames), lengths(footage.clips)) == (kept, [3, 3, 3])


def test_an_old_tub_is_read_in_order_and_the_autopilots_steps_are_left_out(tmp_path):
    (tmp_path / "meta.json").write_text("{}")
    (tmp_path / "exclude.json").write_text("[2]")
    for n in range(1, 12):
        Image.fromarray(grey(8 * n)).save(tmp_path / f"{n}.jpg")
        record = {"cam/image_array": f"{n}.jpg", "user/angle": 0, "user/throttle": 1}
        record |= {"user/mode": "local" if n == 5 else "user", "milliseconds": 50 * n}
        (tmp_path / f"record_{n}.json").write_text(json.dumps(record))
    assert levels(each.image for each in examples(tmp_path, Car())) == [1, 3, 4, *range(6, 12)]


@pytest.mark.parametrize("kind", ["video", "image"])
@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_a_lerobot_data_set_is_taken_at_the_arms_rate_as_speeds(tmp_path, version, kind):
    root, said = write_lerobot(tmp_path / "set", version, kind), []
    found = examples(root, Arm(), "both", said)
    assert levels(each.image for each in found) == list(range(0, 27, 3))
    assert lengths(each.episode for each in found) == [3, 3, 3]
    assert [each.sensors.tolist() for each in found[:2]] == [[0, -1], [0, 2]]
    # The wrist moves 30 degrees a second, and its top speed is 100.
    assert np.allclose([each.action for each in found], [[0, 0], [-0.15, 0.3], [-0.15, 0.3]] * 3)
    assert "30 steps a second" in said[0] and "is shown top" in said[1]
    reading = read_frames(root, tmp_path, InColour(), rate=30)
    assert levels(reading.footage.frames) == [*range(27)] * 2 and "hand, top" in reading.notes[0]
    assert lengths(read_frames(root / "top", tmp_path, rate=10).footage.clips) == [3, 3, 3]


def test_a_lerobot_arm_sees_its_cameras_as_its_data_set_shows_them(tmp_path):
    frames = {"top": grey(8), "hand": grey(8, (32, 32))}
    joints = {"wrist.pos": 0.0, "elbow.pos": 0.0}
    arm = SimpleNamespace(is_connected=True, is_calibrated=True, disconnect=list, send_action=dict)
    arm.action_features, arm.teach_bounds = joints, dict.fromkeys(joints, (-100, 100))
    arm.observation_features = {name: frame.shape for name, frame in frames.items()}
    arm.get_observation, arm.teach_rate = lambda: joints | frames, 30
    shown = examples(write_lerobot(tmp_path / "set", "v3.0", "image"), arm, "image")
    with closing(open_task(arm, 0, Options("image"))) as task:
        np.testing.assert_array_equal(task.observe(), shown[1].image)


@pytest.mark.parametrize(
    ("size", "crop"), [((48, 96), None), ((48, 64), None), ((48, 96), (0, 40, 8, 90))]
)
def test_a_first_encoder_learns_from_what_the_agent_will_see(tmp_path, monkeypatch, size, crop):
    def pretrain(footage, *_):
        learned.append(footage)
        raise InputError("that is enough")

    root, arm, learned = write_lerobot(tmp_path / "set", "v3.0", "image"), Arm(), []
    arm.camera, arm.teach_rate = lambda: grey(0, size), 30
    monkeypatch.setattr(first_encoder, "pretrain", pretrain)
    with closing(open_task(arm, 0, Options("image", crop=crop))) as task:
        first_encoder.make_encoder(task, 0, print, root, True)
    seen, [footage], prepare = examples(root, arm, "image"), learned, InColour()
    assert footage.crop == crop and len(footage.frames) == 18  # at 20 a second
    np.testing.assert_array_equal(footage.frames[-1], prepare(reduce(seen[-1].image, crop)))
    if size == (48, 96):
        by_hand = read_frames(root / "hand,top", tmp_path, InColour(), crop).footage
        np.testing.assert_array_equal(by_hand.frames, footage.frames)


def test_a_lerobot_data_set_that_misfits_or_is_half_downloaded_is_refused(tmp_path):
    root = write_lerobot(tmp_path / "set", "v3.0", "video")
    with pytest.raises(InputError, match=r"wrist\.pos, elbow\.pos, but .* throttle, steering"):
        examples(root, Car())
    with pytest.raises(InputError, match=r"pictures of 32×32, but .* gives 48×64"):
        examples(root / "hand", Arm(), "image")
    with pytest.raises(InputError, match="no camera 'side': choose from hand, top"):
        examples(root / "side", Arm(), "image")
    shutil.rmtree(root / "videos")
    assert len(examples(root, Arm(), "state")) == 9
    with pytest.raises(InputError, match=r"incomplete or damaged .*file-000\.mp4"):
        examples(root, Arm(), "image")
    (root / "data/chunk-000/file-001.parquet").unlink()
    with pytest.raises(InputError, match="18 of its 27 frames"):
        examples(root, Arm(), "state")


@pytest.mark.parametrize(
    "ends",
    [
        {"dones": np.arange(6) == 1},
        {"terminations": np.arange(6) == 1, "truncations": np.arange(6) == 5},
        {"episode_starts": np.isin(np.arange(6), [0, 2])},
        {"episode_ends": [2, 6]},
    ],
)
def test_an_npz_has_the_tasks_own_codes_and_its_episodes_ends(ends):
    states = np.asfortranarray(np.arange(14.0).reshape(7, 2))
    np.savez_compressed("a.npz", observations=states, actions=[[0], [1], [2]] * 2, **ends)
    found = examples("a.npz", "MountainCar-v0", "state")
    assert [each.action for each in found] == [1, 0, 2] * 2  # of coast, left and right
    assert np.array_equal([each.sensors for each in found], states[:6])
    assert lengths(each.episode for each in found) == [2, 4]
    assert len(examples("a.npz", "MountainCar-v0", "state", repeat=2)) == 3


def test_a_dicts_parts_may_be_named_arrays_fields_or_flattened():
    parts = {"hand": np.full((3, 2), 0.25), "goal": np.full((3, 2), 0.5), "side": np.ones(3, int)}
    fields = np.array([(0.25, 0.5, 1)] * 3, [("hand", "f4", 2), ("goal", "f4", 2), ("side", "i4")])
    flat = gymnasium.spaces.flatten(Reach.observation_space, {k: v[0] for k, v in parts.items()})
    named = {f"observations.{key}": part for key, part in parts.items()}
    for arrays in named, {"observations": fields}, {"observations": [flat] * 3}:
        np.savez("a.npz", actions=[[0, 0], [0, 0], [3, 0]], **arrays)
        found = examples("a.npz", Reach(), "state", said := [])
        assert np.array_equal(found[2].sensors, flat) and found[2].action.tolist() == [1, 0]
        assert "axis 0 outside -1 to 1 on 1 of 3 steps" in said[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"observations": np.zeros((200, 5))}, "a state of 5 numbers, but CartPole-v1 has 4"),
        ({"observations": np.zeros((150, 4))}, "150 observations and 200 actions"),
        ({"observations": np.full((200, 4), np.nan)}, "nan at index 0"),
        ({"observations": np.array([{}] * 200)}, "holds Python objects"),
        ({"actions": np.full(200, 2)}, "action 2, but CartPole-v1 has 2 named actions, left (0)"),
        ({"actions": np.zeros((200, 3))}, "actions of 3 numbers, but"),
        (dict.fromkeys(["observations", "actions"], np.zeros(10**6 + 1, "u1")), "over 1,000,000"),
        ({"observations": np.zeros((0, 4)), "actions": np.zeros(0)}, "no step with an action"),
    ],
)
def test_demonstrations_that_differ_get_one_line_and_leave_nothing(refused, changes, words):
    path = write_cartpole(**changes)
    assert words in refused("train", "--env", "CartPole-v1", "--demos", path, "--out", "run")
    assert not list(Path().glob("*run*"))


def test_other_things_are_refused_before_any_pretraining(refused, tmp_path):
    write_cartpole(), write_tub(tmp_path / "tub")
    cartpole = "train", "--env", "CartPole-v1", "--demos"
    assert "does not exist" in refused(*cartpole, "absent")
    assert "holds no demonstrations" in refused(*cartpole, ".")
    assert "learns only from presses" in refused(*cartpole, "shown.npz", "--learner", "paper")
    assert "no pictures" in refused(*cartpole, "shown.npz", "--observe", "image")
    assert "the axes angle, throttle, but" in refused("train", "--env", CATCH, "--demos", "tub")
    np.savez("degrees.npz", observations=np.zeros((9, 3)), actions=np.full((9, 1), 90))
    line = refused("train", "--env", "Pendulum-v1", "--demos", "degrees.npz")
    assert "torque outside -2 to 2 on 9 of 9 steps" in line


@pytest.mark.parametrize("study", [{}, {"study": {}}], ids=["observations kept", "played again"])
def test_games_played_by_hand_give_either_observation(tmp_path, study):
    with closing(open_task("CartPole-v1", 7, Options())) as task:
        play(tmp_path / "games", task, 2, 7, rehearsal=True, headless=True, **study)
    found, env = examples("games", "CartPole-v1", "state"), gymnasium.make("CartPole-v1")
    assert np.array_equal(found[0].sensors, env.reset(seed=7)[0])
    assert np.array_equal(found[1].sensors, env.step(found[0].action)[0])
    assert len(lengths(each.episode for each in found)) == 2
    assert examples("games", "CartPole-v1", "image")[-1].image.shape == (400, 600, 3)
    with pytest.raises(InputError, match=r"the actions left, right, but .* torque"):
        examples("games", "Pendulum-v1", "state")
    if study:
        with pytest.raises(InputError, match="does not go the same way"):
            examples("games", "CartPole-v1", "state", env_args={"max_episode_steps": 3})
    else:
        assert len(read_frames(tmp_path / "games", tmp_path).footage.frames) == len(found)


def test_the_manuals_arrays_balance_the_pole(documented):
    exec(documented("demonstrations.md", "python")[0])
    (env := gymnasium.make("CartPole-v1")).unwrapped.simulated_trainer = lambda *_: 0
    agent, (observation, _) = teach(env, "simulated", 0.01, demos="shown.npz"), env.reset(seed=9)
    for _ in range(200):
        observation, _, fell, *_ = env.step(agent.predict(observation)[0])
        assert not fell


@pytest.mark.slow
@pytest.mark.parametrize("way", ["actions", "outcomes"])
def test_such_a_run_resumes_replays_and_exports(dtamer, refused, short_games, tmp_path, way):
    with closing(open_task(CATCH, 7, Options())) as task:
        play(tmp_path / "games", task, 2, 7, rehearsal=True, headless=True)
    said = dtamer("train", "--demos", "games", "--teach-by", way, "--out", "run", *QUICKLY)
    assert "Took 60 steps of 2 episodes" in said
    shutil.move("games", "elsewhere")
    dtamer("train", "--resume", "run", "--minutes", 0.05)
    assert "keeps its own --demos" in refused("train", "--resume", "run", "--demos", "elsewhere")
    with Run("run") as run:
        assert run.settings["demos"] == ["games"] and run.seconds == pytest.approx(9)
    dtamer("export", "run")
    dtamer("replay", "run", "--out", "same")
    dtamer("replay", "same", "--seed", 0, "--out", "again")
    assert same_learning("run", "same") and same_learning("run", "again")

    dtamer("train", "--from", "run", "--demos", "elsewhere", "--out", "more", *QUICKLY)
    dtamer("replay", "more", "--encoder", "general", "--out", "new")
    assert len(Agent.load("new").snapshot().arrays["shown.states"]) == 120
    dtamer("replay", "run", "--since", 0.05, "--out", "late")
    assert "shown.states" not in Agent.load("late").snapshot().arrays
    dtamer("drop-frames", "run")
    with Run("run/demonstrations") as shown:
        assert not shown.has_frames
    dtamer("replay", "run", "--seed", 0, "--out", "blind")
    assert "shown.states" in Agent.load("blind").snapshot().arrays


def test_teach_takes_several_and_a_users_learner_may_imitate(my_learner):
    my_learner(
        "\n    def imitate(self, states, actions):\n"
        "        self.weights = np.eye(2)[actions].T @ states\n"
    )
    paths = write_cartpole("a.npz"), Path(write_cartpole("b.npz"))
    env = gymnasium.make("CartPole-v1")
    env.unwrapped.simulated_trainer = lambda observation, action: 0

    import_learner("my_learner:Simple")
    for learner in "judged", "my_learner:Simple":
        agent = teach(env, "simulated", 0.01, demos=paths, learner=learner)
        assert len(agent.snapshot().arrays["shown.states"]) == 400
        assert [agent.predict(np.array([0, 0, lean, 0]))[0] for lean in (-0.2, 0.2)] == [0, 1]


class Sampled(gymnasium.Env):
    action_space = Discrete(2)

    def __init__(self, space):
        self.observation_space = space

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(0)
        return self.observation_space.sample(), {}


PICTURE = Box(0, 255, (20, 24, 3), np.uint8)


@pytest.mark.parametrize(
    "env",
    [
        FrameStackObservation(Sampled(PICTURE), 4),
        Sampled(Box(0, 255, (10, 12, 3), np.uint8)),
        Sampled(Dict([("top", PICTURE), ("side", Box(0, 255, (20, 30, 3), np.uint8))])),
        Sampled(Box(-1, 1, (20, 24, 3))),
        gymnasium.make("Blackjack-v1"),
    ],
)
def test_an_observation_that_was_saved_as_it_came_is_read_as_the_tasks_own(env):
    given = env.reset(seed=0)[0]
    parts = given if isinstance(given, dict) else {"": given}
    rows = {f"observations.{key}".rstrip("."): [part] for key, part in parts.items()}
    np.savez("shown.npz", actions=[1], **rows)
    with closing(open_task(env, 0, Options())) as task:
        (example,) = read_examples(Path("shown.npz"), task, 0, print)
        task.reset()
        seen = example.sensors if example.image is None else example.image
        assert np.array_equal(seen, task.observe())


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"obs": np.zeros((5, 4)), "acts": np.zeros(5)}, "has the arrays obs, acts"),
        ({"observations": np.zeros((2, 5, 4)), "actions": np.zeros((2, 5))}, "a row for each step"),
        ({"observations": np.zeros((1, 30, 20, 20, 3)), "actions": [0]}, "30 pictures in a row"),
    ],
)
def test_arrays_of_another_layout_are_told_so(arrays, words):
    np.savez("shown.npz", **arrays)
    with pytest.raises(InputError, match=words):
        teach("CartPole-v1", demos="shown.npz", feedback="simulated", headless=True)


def test_a_run_holds_its_demonstrations_from_the_moment_that_it_exists(dtamer, monkeypatch):
    np.savez("shown.npz", observations=np.zeros((20, 2), "f4"), actions=np.ones(20, int))
    start, had = Recorder.start, []

    def look(recorder, *arguments, **detail):
        had.append(Path("run/demonstrations/log.sqlite").exists())
        start(recorder, *arguments, **detail)

    monkeypatch.setattr(Recorder, "start", look)
    dtamer("train", "--env", "MountainCar-v0", *QUICKLY, "--demos", "shown.npz", "--out", "run")
    assert had == [False, True]  # as the copy is begun, and then the run
