"""Old files open; bad ones get one line, and stay as they were."""

import io
import json
import os
import shutil
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtamer.runtime import Agent, InputError
from dtamer.runtime.activities.rebuild import last_agent
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.learners import LEARNERS, paper
from dtamer.runtime.storage import agentfile
from dtamer.runtime.storage.describe import describe_run
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.data.frames import read_frames

FORMATS = Path(__file__).parents[2] / "formats"
ENCODER, AGENT = FORMATS / "encoder-v1.onnx", FORMATS / "agent-v1-paper.npz"
KEPT = sorted([*FORMATS.glob("agent-v*.npz"), *FORMATS.glob("run-v*/")])


def contents(path):
    return {file: file.read_bytes() for file in [path, *path.rglob("*")] if file.is_file()}


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(FORMATS / "run-v1-paper", tmp_path / "run")


@pytest.mark.slow
@pytest.mark.parametrize("kept", KEPT, ids=lambda path: path.name)
def test_a_kept_file_predicts_what_it_did_when_it_was_written(kept, tmp_path, dtamer, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    path = (shutil.copytree if kept.is_dir() else shutil.copyfile)(kept, tmp_path / kept.name)
    before = contents(path)
    agent = Agent.load(path)
    agent.learning = False
    agent.new_episode()
    seen = {"image": np.tri(160, dtype=np.uint8) * 40} if agent.encoder else {}
    if agent.sensor_count:
        seen["sensors"] = np.linspace(-0.1, 0.2, agent.sensor_count)
    agent.act(seen, 0.0)
    expected = json.loads(kept.with_suffix(".json").read_text())
    np.testing.assert_allclose(agent.choice.values, expected, rtol=0, atol=1e-3)
    assert json.loads(dtamer("inspect", path, "--json"))["kind"] == kept.name.split("-")[0]
    assert contents(path) == before
    if path.is_dir():
        source = ["simulated", "--headless"] if "v1" in kept.name else ["keyboard"]
        dtamer("train", "--resume", path, "--minutes", 0.005, "--feedback", *source)
        assert Agent.load(path).has_acted


@pytest.mark.parametrize(
    "name, taken", json.loads((FORMATS / "actions-v1.json").read_text()).items()
)
def test_a_released_agent_acts_and_learns_as_it_did_in_its_release(name, taken, tmp_path):
    """The actions were taken by the code that wrote the files. Saving them again changes none.

    `kernel` no longer learns, so only its first actions, with learning off, are the same.
    """
    Agent.load(FORMATS / name).save(tmp_path / name)
    frames = np.random.default_rng(0).integers(0, 90, (9, 4, 4, 3), np.uint8)
    for agent in map(Agent.load, (FORMATS / name, tmp_path / name)):
        for step, expected in enumerate(map(int, taken[: 30 if "kernel" in name else None])):
            agent.learning, t = step >= 30, 100 + step / 20
            assert agent.act(frames[step // 3 % 9].repeat(40, 0).repeat(40, 1), t) == expected
            if step % 7 == 0:
                agent.feedback(1 if expected == step // 21 % 3 else -1, t)


def test_an_agent_keeps_its_learners_settings_when_the_defaults_change(tmp_path, monkeypatch):
    Agent("vector", ["a", "b"], learner="paper").save(tmp_path / "agent.npz")
    monkeypatch.setattr(paper.Paper, "defaults", paper.Settings(step_size=0.5))
    assert Agent("vector", ["a", "b"], learner="paper").learner.settings.step_size == 0.5
    loaded = Agent.load(tmp_path / "agent.npz")
    loaded.act([1, 2, 3])  # which makes the learner anew, for three inputs
    assert loaded.learner.settings.step_size == paper.Settings.step_size != 0.5


@pytest.mark.parametrize(("version", "shape"), [(1, (160, 160)), (2, (24, 60, 3))])
def test_a_kept_recording_opens(version, shape, tmp_path):
    footage, skipped, _ = read_frames(
        FORMATS / f"recording-v{version}", tmp_path, lambda frame: frame
    )
    assert (footage.frames.shape, footage.task, skipped) == ((3, *shape), "dtamer/Catch-v0", {})
    assert footage.crop == (None if version == 1 else (130, 154, 50, 110))


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_has_kept_files(learner):
    """If not, run tests/formats/make.py."""
    assert {path.stem.split("-")[0] for path in KEPT if path.stem.endswith(f"-{learner}")} == {
        "agent",
        "run",
    }


def test_inspect_knows_a_file_by_its_contents(tmp_path, dtamer):
    found = json.loads(dtamer("inspect", shutil.copy(ENCODER, tmp_path / "a.npz"), "--json"))
    assert (found["kind"], found["version"], found["features"]) == ("encoder", 1, 32)
    assert "kind: agent\n" in dtamer("inspect", shutil.copy(AGENT, tmp_path / "a.onnx"))
    assert "task: ALE/Bowling-v5\n" in dtamer("inspect", "bowling")


@pytest.mark.parametrize("source, load", [(ENCODER, Encoder.open), (AGENT, Agent.load)])
@pytest.mark.parametrize("keep, cause", [(0, "empty"), (0.5, "cut short"), (0.99, "cut short")])
def test_an_empty_or_truncated_file(source, load, keep, cause, tmp_path, refused):
    path, data = tmp_path / "naïve file", source.read_bytes()
    path.write_bytes(data := data[: int(keep * len(data))])
    with pytest.raises(InputError, match=f"naïve file is {cause}"):
        load(path)
    assert f"naïve file is {cause}" in refused("inspect", path)
    assert path.read_bytes() == data


def test_a_file_of_the_wrong_kind(run, tmp_path, refused):
    np.savez(tmp_path / "plain.npz", a=np.zeros(3))
    (tmp_path / "notes.txt").write_text("good, bad")
    others = [tmp_path / "plain.npz", tmp_path / "notes.txt", run / "log.sqlite"]
    for path in [*others, ENCODER]:
        with pytest.raises(InputError, match=f"{path.name} .*not an agent file"):
            Agent.load(path)
    for path in [*others, AGENT]:
        assert "not an encoder" in refused("train", "--encoder", path)
        assert f"{path.name} is not a run" in refused("train", "--resume", path)
    assert "notes.txt is not one of dtamer's files" in refused("inspect", "notes.txt")
    assert "is not a run" in refused("inspect", tmp_path)
    assert "nothing does not exist" in refused("inspect", "nothing")
    assert "not a run" in refused("inspect", AGENT, "--csv", "tables")


def edited_encoder(**changes):
    model = onnx.load(ENCODER)
    [entry] = model.metadata_props
    entry.value = json.dumps(json.loads(entry.value) | changes)
    return model.SerializeToString()


@pytest.mark.parametrize(
    "changes",
    [
        {"version": "1"},
        {"features": 31},
        {"features": 10**12},
        {"size": 84},
        {"stack": 4},
        {"grey": "G"},
        {"task": 7},
        {"crop": [0, 161, 0, 160]},
        {"crop": [5, 5, 0, 160]},
        {"crop": [0.0, 160, 0, 160]},
        {"crop": [0, 9, 0, 9], "frame_shape": None},
    ],
    ids=str,
)
def test_an_encoder_that_misdescribes_itself(changes):
    with pytest.raises(InputError, match=r"^e\.onnx is cut short, damaged or not an encoder"):
        Encoder(edited_encoder(**changes), "e.onnx")


def test_a_newer_encoder_and_one_that_gives_nan():
    with pytest.raises(InputError, match=r"e\.onnx was written by a newer dtamer"):
        Encoder(edited_encoder(version=3, size="other"), "e.onnx")
    with pytest.raises(InputError, match="damaged"):
        data = ENCODER.read_bytes()
        Encoder(data.replace(np.float32(35).tobytes(), np.float32("nan").tobytes()), "e.onnx")


def test_an_encoder_may_not_read_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(
        onnx.load(ENCODER), "e.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    with pytest.raises(InputError, match="keeps its weights in another file"):
        Encoder.open("e.onnx")
    monkeypatch.setattr("dtamer.runtime.encoders.encoder._EXTERNAL_DATA", b"spelled another way")
    with pytest.raises(InputError, match="damaged"):
        Encoder.open("e.onnx")


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def declaring(shape, descr="<f8"):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def edited_agent(path, header=(), members=(), method=zipfile.ZIP_DEFLATED):
    with np.load(AGENT) as archive:
        arrays = dict(archive)
    described = json.loads(arrays["header"].tobytes()) | dict(header)
    arrays["header"] = np.frombuffer(json.dumps(described).encode(), np.uint8)
    with zipfile.ZipFile(path, "w", method) as archive:
        for name, data in ({name: npy(a) for name, a in arrays.items()} | dict(members)).items():
            if data is not None:
                archive.writestr(f"{name}.npy", data)
    return path


THETA = np.load(AGENT)["learner.theta"]
BAD_AGENTS = {
    "newer": ({"version": 4}, {"learner.theta": b"another layout"}, "newer dtamer"),
    "newer learner": ({"learner_version": 2}, {}, "paper version 2, is from a newer dtamer"),
    "reversed bounds": ({"bounds": [[1, 0]] * 3}, {}, "bounds of axis 'stay'"),
    "too many sensors": ({"sensors": 10**9}, {}, "damaged"),
    "other kind": ({"kind": "checkpoint"}, {}, "not an agent"),
    "unknown learner": ({"settings": {"seed": 0, "learner": "x"}}, {}, "there is no learner 'x'"),
    "more actions": ({"actions": list("abcd")}, {}, "damaged"),
    "NaN clock": ({"last_time": float("nan")}, {}, "not a finite number"),
    "bad generator": ({"rng": 1}, {}, "damaged"),
    "no weights": ({}, {"learner.theta": None}, "damaged"),
    "NaN weights": ({}, {"learner.theta": npy(THETA * np.nan)}, "NaN"),
    "infinite weights": ({}, {"learner.theta": npy(THETA + np.inf)}, "NaN or infinity"),
    "one weight": ({}, {"learner.theta": npy(np.ones(1))}, "wrong shape"),
    "wrong previous frame": ({}, {"previous": npy(np.zeros((9, 9), np.uint8))}, "damaged"),
    "pickle": ({}, {"learner.theta": npy(np.array([print], object))}, "damaged"),
    "declares 800 MB": ({}, {"learner.theta": declaring((10**8,))}, "damaged"),
    "endless and empty": ({}, {"learner.states": declaring((10**15, 0))}, "damaged"),
    "bad encoder": ({}, {"encoder": npy(np.ones(9, np.uint8))}, "not an encoder"),
}


@pytest.mark.parametrize("header, members, cause", BAD_AGENTS.values(), ids=BAD_AGENTS)
def test_a_bad_agent_file(header, members, cause, tmp_path, refused):
    line = refused("inspect", edited_agent(tmp_path / "bad.npz", header, members))
    assert "bad.npz" in line and cause in line


@pytest.mark.slow
def test_oversized_files_are_refused_unread(tmp_path):
    bomb = edited_agent(tmp_path / "bomb.npz")
    with zipfile.ZipFile(bomb, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:  # noqa: SIM117
        with archive.open("zeros.npy", "w") as member:
            member.write(declaring((201 * 10**6,), "|u1"))
            for _ in range(201):
                member.write(bytes(10**6))
    (huge := tmp_path / "huge").touch()
    os.truncate(huge, 2 * 10**9)
    tracemalloc.start()
    try:
        for load, path in [(Agent.load, bomb), (Agent.load, huge), (Encoder.open, huge)]:
            with pytest.raises(InputError, match=r"than an (agent|encoder) can"):
                load(path)
        assert tracemalloc.get_traced_memory()[1] < 10**6
    finally:
        tracemalloc.stop()
    with pytest.raises(InputError, match="damaged"):
        Agent.load(edited_agent(bomb, method=zipfile.ZIP_BZIP2))


def test_too_many_arrays_are_refused_unread(tmp_path, monkeypatch):
    path = edited_agent(tmp_path / "many.npz", members={str(n): b"" for n in range(1000)})
    monkeypatch.setattr(zipfile.ZipFile, "open", lambda *_: pytest.fail("it was read"))
    with pytest.raises(InputError, match="than an agent can"):
        Agent.load(path)


def test_an_agent_too_large_to_load_is_not_saved_over_a_good_one(tmp_path, monkeypatch):
    agent, path = Agent.load(AGENT), Path(shutil.copy(AGENT, tmp_path))
    monkeypatch.setattr(agentfile, "MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="was not written"):
        agent.save(path)
    assert path.read_bytes() == AGENT.read_bytes()


def test_a_failed_write_keeps_the_old_file_and_names_it(tmp_path):
    (path := tmp_path / "file").write_text("old")
    with pytest.raises(OSError) as caught, atomic_write(path) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert caught.value.filename == str(path)
    assert contents(tmp_path) == {path: b"old"}


def cut(size):
    return lambda log: os.truncate(log, size(log.stat().st_size))


def sql(script):
    def edit(log):
        with closing(sqlite3.connect(log)) as database:
            database.executescript(script)

    return edit


ENDLESS = "WITH RECURSIVE n(step) AS (SELECT 1 UNION ALL SELECT step + 1 FROM n) SELECT * FROM n"
BAD_LOGS = {
    "empty": (cut(lambda size: 0), "is empty"),
    "halved": (cut(lambda size: size // 8192 * 4096), "cut short"),
    "a byte short": (cut(lambda size: size - 1), "cut short"),
    "a sector short": (cut(lambda size: size - 512), "cut short"),
    "text": (lambda log: log.write_text("text" * 2000), "not a run's log"),
    "foreign": (sql("PRAGMA application_id = 0"), "other database"),
    "newer": (sql("PRAGMA user_version = 4; DROP TABLE steps"), "newer dtamer"),
    "endless": (sql(f"DROP TABLE steps; CREATE VIEW steps AS {ENDLESS}"), "table is missing"),
    "too long": (sql("UPDATE steps SET step = 1e15 WHERE step = 120"), "more than a run can"),
    "no settings": (sql("UPDATE run SET settings = '[]'"), "damaged"),
}


@pytest.mark.parametrize("damage, cause", BAD_LOGS.values(), ids=BAD_LOGS)
def test_a_bad_log(damage, cause, run, refused):
    damage(run / "log.sqlite")
    before = contents(run.parent)
    for command in (["inspect"], ["replay"], ["train", "--resume"]):
        line = refused(*command, run)
        assert "log.sqlite" in line and cause in line
    assert contents(run.parent) == before


@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM steps WHERE step = 50",
        "UPDATE steps SET applied = 3 WHERE step = 50",
        "UPDATE steps SET features = x'00' WHERE step = 50",
        f"UPDATE steps SET features = x'{'007e' * 32}' WHERE step = 50",
        "UPDATE steps SET t = 'soon' WHERE step = 50",
        "UPDATE steps SET t = 0 WHERE step = 50",
        "UPDATE events SET value = 9e999",
    ],
)
def test_an_impossible_row_stops_a_replay_and_leaves_no_run(script, run, refused):
    sql(script)(run / "log.sqlite")
    assert "log.sqlite is cut short, damaged" in refused("replay", run, "--out", "again")
    assert list(run.parent.iterdir()) == [run]


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        cut(lambda size: size // 2),
        lambda file: shutil.copy(FORMATS / "agent-v1-linear.npz", file),
        lambda file: Agent.load(file).save(file),
    ],
)
def test_a_run_whose_agent_is_lost_is_rebuilt_from_its_log(damage, run, refused, dtamer):
    damage(run / "agent.npz")
    for command in (["inspect"], ["train", "--resume"]):
        line = refused(*command, run)
        assert "agent.npz" in line and "dtamer replay" in line
    dtamer("replay", run, "--out", "rebuilt")
    np.testing.assert_allclose(Agent.load("rebuilt").learner.head.theta, THETA, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["encoder-v1.onnx", "agent.npz", "log.sqlite"])
@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32))
def test_flipped_bytes_in_version_1_give_no_traceback(name, seed, tmp_path_factory):
    """Only its agent has checksums, so only that is known to be unchanged if it opens."""
    folder = tmp_path_factory.getbasetemp() / "flipped"
    shutil.copytree(FORMATS / "run-v1-paper", folder, dirs_exist_ok=True)
    shutil.copy(ENCODER, folder)
    rng, data = np.random.default_rng(seed), np.fromfile(folder / name, np.uint8)
    flips = 1 + len(data) // 3000
    data[rng.integers(len(data), size=flips)] = rng.integers(256, size=flips)
    data.tofile(folder / name)
    try:
        Agent(folder / ENCODER.name, ["a", "b"])
        with Run(folder) as run:
            json.dumps(describe_run(run))
            assert len(list(run.rows())) > 100
            theta = last_agent(run, Agent).learner.head.theta
    except InputError as error:
        assert str(folder) in str(error) and "\n" not in str(error)
    else:
        np.testing.assert_allclose(theta, THETA, atol=1e-6)


@pytest.mark.slow
def test_a_flipped_bit_in_a_log_is_refused_or_changes_no_row(dtamer, refused):
    options = "--env", "dtamer/Catch-v0", "--feedback", "simulated", "--headless"
    dtamer("train", *options, "--minutes", 0.2, "--learner", "paper", "--out", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.1)

    def rows():
        with Run("run") as run:
            run.verify()
            return [row for row in run.rows() if getattr(row, "kind", "") != "stop"]

    whole, data, named = rows(), Path("run/log.sqlite").read_bytes(), 0
    steps = [row for row in whole if hasattr(row, "features")]
    near = [data.rindex(row.features) + row_offset for row in steps[::60] for row_offset in (-3, 9)]
    for place in [*near, *np.random.default_rng(0).integers(len(data) - 90_000, len(data), 60)]:
        changed = bytearray(data)
        changed[place] ^= 1
        Path("run/log.sqlite").write_bytes(changed)
        try:
            assert rows() == whole
        except InputError as error:
            assert "damaged" in str(error)
            named, damaged = named + 1, changed
    assert named >= len(near)
    Path("run/log.sqlite").write_bytes(damaged)
    for command in (["inspect"], ["replay"], ["report"], ["train", "--resume"]):
        assert "damaged" in refused(*command, "run")
