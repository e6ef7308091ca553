"""A file never makes code run that this user has not named, and never keeps a password."""

import json
import shlex
import shutil
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import onnx
import pytest

from dtamer.runtime import InputError, teach
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import without_secrets
from dtamer.runtime.formats.checksum import append_checksum
from dtamer.runtime.storage import agentfile
from dtamer.runtime.storage.runlog import folder
from dtamer.trainer.encoders.checkpoint import load_checkpoint

FORMATS = Path(__file__).parents[2] / "formats"
BRIEFLY = ["--feedback", "simulated", "--headless", "--minutes", 0.01]
SENT = "encoders/sent.onnx"
URL = "rtsp://user:s3cr3t@cam/stream"
GAME = """
import gymnasium
from dtamer.runtime.feedback.simulated import TRAINERS
from dtamer.runtime.tasks.catch import Catch

print(file=open("ran", "w"))

def make(url=None, size=1, **more):
    print(url, file=open("opened", "w"))
    if size < 0:
        raise ConnectionError(f"cannot reach {url}")
    game = Catch(render_mode="rgb_array")
    game.simulated_trainer = TRAINERS["dtamer/Catch-v0"]["novice"]
    return game

def other():
    return make()

gymnasium.register("Theirs-v0", make)
"""

pytestmark = pytest.mark.filterwarnings("ignore:.*Overriding environment")


@pytest.fixture(autouse=True)
def game(tmp_path, tmp_path_factory, monkeypatch, short_games):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    (tmp_path / "their_game.py").write_text(GAME)
    yield
    sys.modules.pop("their_game", None)


def train(dtamer, env="their_game.py", *more):
    dtamer("train", "--env", env, "--encoder", "general", *BRIEFLY, "--out", "run", *more)
    Path("ran").unlink()


def offered(line):
    return shlex.split(line.partition(", run dtamer ")[2])


def forge(agent, **header):
    snapshot = agentfile.load_snapshot(agent)
    agentfile.save_snapshot(replace(snapshot, header=snapshot.header | header), agent)


def put_encoder(options):
    model = onnx.load(FORMATS.parents[1] / "models/catch.onnx")
    [entry] = (each for each in model.metadata_props if each.key == "dtamer")
    info = json.loads(entry.value) | {"task": "their_game.py:make", "options": options}
    onnx.helper.set_model_props(model, {"dtamer": json.dumps(info)})
    Path("encoders").mkdir()
    onnx.save(model, "encoders/sent.onnx")


def holders(secret):
    files = (path for path in Path().rglob("*") if path.is_file() and path.name != "opened")
    return [path for path in files if secret.encode() in path.read_bytes()]


@pytest.mark.slow
@pytest.mark.parametrize("env", ["their_game.py:make", "their_game:Theirs-v0"])
def test_a_folder_that_was_sent_runs_nothing_until_its_code_is_named(
    env, dtamer, refused, tmp_path, tmp_path_factory, monkeypatch
):
    path = list(sys.path)
    train(dtamer, env)
    dtamer("export", "run", "--out", "policy.onnx")
    dtamer("evaluate", "run", "--games", 1)  # one's own
    Path("ran").unlink(missing_ok=True)
    sys.modules.pop("their_game", None)
    sys.path[:] = path
    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path_factory.mktemp("sent") / "folder"))
    for command in (
        ["run", "run/agent.npz", "--headless"],
        ["train", "--resume", "run"],
        ["train", "--from", "run", *BRIEFLY],
        ["evaluate", "run"],
        ["evaluate", "policy.onnx", "--games", "1"],
    ):
        assert offered(refused(*command)) == [*map(str, command), "--env", env]
    with pytest.raises(InputError, match=f"add --env {env}"):
        teach(None, "simulated", 0.01, start_from="run")
    for command in ("inspect", "replay", "review", "export"):
        dtamer(command, "run")
    assert not Path("ran").exists() and sys.path == path
    dtamer("train", "--resume", "run", "--minutes", 0.01, "--env", env.removesuffix(":make"))
    dtamer("evaluate", "run", "--games", 1)


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ({"task": "their_game.py:other"}, ["--env", "their_game.py:other"]),
        ({"task": "this:X-v0"}, ["--env", "this:X-v0"]),
        ({"task": "$(a)\x1b[2J.py"}, ["--env", r"$(a)\x1b[2J.py"]),
        ({"options": {"env_args": {"env_id": "this:X-v0"}}}, ["--env-arg", "env_id=this:X-v0"]),
    ],
)
def test_naming_one_function_trusts_no_other_code(header, flags, dtamer, refused):
    train(dtamer)
    forge("run/agent.npz", **header)
    assert offered(refused("evaluate", "run")) == ["evaluate", "run", *flags]
    assert not Path("ran").exists() and "this" not in sys.modules


def test_a_resumed_run_is_checked_by_its_log(dtamer, refused):
    train(dtamer)
    with closing(sqlite3.connect("run/log.sqlite")) as log, log:
        log.execute("UPDATE run SET settings = replace(settings, '.py:make', '.py:other')")
    assert "--env their_game.py:other" in refused("train", "--resume", "run")
    assert not Path("ran").exists()


@pytest.mark.parametrize("command", ["train", "sweep"])
def test_an_encoder_does_not_choose_code_as_the_default_task(command, refused):
    put_encoder({})
    assert offered(refused(command)) == [command, "--env", "their_game.py:make"]
    assert not Path("ran").exists()


def test_naming_an_installed_module_does_not_search_the_current_folder(dtamer):
    dtamer("record", "--env", "json:dtamer/Catch-v0", "--minutes", 0.01)
    assert str(Path.cwd()) not in sys.path


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("rtsp://user:secret@cam:554/1", "rtsp://user:<hidden>@cam:554/1"),
        ("rtsp://me@home.org:p@ss/w:#d@cam", "rtsp://me@home.org:<hidden>@cam"),
        ("rtsp://:two words@cam", "rtsp://:<hidden>@cam"),
        ("rtspsrc location=rtsp://a:1@b ! x", "rtspsrc location=rtsp://a:<hidden>@b ! x"),
        ("http://cam/a.cgi?user=a&pwd=b&fps=1", "http://cam/a.cgi?user=a&pwd=<hidden>&fps=1"),
        *(
            (url.format("s3cr3t0123456789"), url.format("<hidden>"))
            for url in (
                *("http://cam/a?p={}", "http://cam/a?channel=1&my_stream={}", "http://cam/a?{}"),
                *("rtsp://cam/user=a_code={}", "rtsp://cam/a;login={}", "rtsps://cam:7441/{}"),
            )
        ),
        ("rtsp://a-long-name-for-a-camera/h264Preview_01_main?channel=1&subtype=0", None),
        ("C:/runs/lr=0.1", None),
        (
            {"cams": ["ws://a:b@c"], "password": 7},
            {"cams": ["ws://a:<hidden>@c"], "password": "<hidden>"},
        ),
        ("admin:1234@10.0.0.5/live", "admin:<hidden>@10.0.0.5/live"),
        ("https://0123456789abcdefgh@host", "https://<hidden>@host"),
        ("rtspsrc user-id=a user-pw=b ! x", "rtspsrc user-id=a user-pw=<hidden> ! x"),
        ({"ws://a:b@c": 1, "camPassword": 7}, {"ws://a:<hidden>@c": 1, "camPassword": "<hidden>"}),
        *(({name: "abcd"}, {name: "<hidden>"}) for name in ("token", "client_secret", "X-Api-Key")),
        ({"auth": ["ann", "abcd"]}, {"auth": "<hidden>"}),
        ({"token": "X", "secret": 42, "compass": "north", "url": "rtsp://admin@cam"}, None),
        ("http://cam:80/ and http://cam:81, or me@home.org", None),
        ({"key": "a", "map": ["***", "a:b@c"], "crop": (1, 2)}, None),
    ],
)
def test_only_secrets_are_hidden(given, kept):
    assert without_secrets(given) == (kept or given) == without_secrets(kept or given)


@pytest.mark.slow
def test_no_file_keeps_a_password_and_each_asks_for_it_again(dtamer, refused):
    url = ["--env-arg", f"url={URL}"]
    task = ["--env", "their_game.py", *url, "--env-arg", "size=2", "--env-arg", "name=Ann Onymous"]
    dtamer("record", *task, "--minutes", 0.01)
    said = dtamer("pretrain", *task, "--minutes", 0.01)
    put_encoder(load_checkpoint(Path("checkpoints/their_game.pt")).info["options"])
    again = offered(refused("train", *BRIEFLY))
    assert again[-2:] == ["--env-arg", "url=rtsp://user:<hidden>@cam/stream"]
    assert offered(refused(*again))  # as the password has not been filled in
    said += dtamer("train", *task, *BRIEFLY, "--out", "run")
    assert "Read encoder encoders/sent.onnx" in said
    for command in (["evaluate", "run", "--games", 1], ["train", "--resume", "run", *BRIEFLY]):
        assert "the task's url was not stored" in refused(*command)
        Path("opened").unlink()
        said += dtamer(*command, *url)
        assert Path("opened").read_text().strip() == URL
    assert "keeps its own --env-arg" in refused("train", "--resume", "run", "--env-arg", "url=a")
    for command in ("inspect", "replay", "review"):
        said += dtamer(command, "run")
    dtamer("export", "run", "--out", "policy.onnx")
    assert not holders("s3cr3t") and "s3cr3t" not in said
    assert Path("policy.onnx") not in holders("Onymous") + holders("cam/stream")
    assert offered(refused("run", "policy.onnx"))[3::2] == ["url=<hidden>", "name=<hidden>"]
    dtamer("evaluate", "policy.onnx", "--games", 1, *url, "--env-arg", "name=Bo")
    assert json.loads(dtamer("inspect", "policy.onnx", "--json"))["options"]["env_args"] == {
        "size": 2
    }


def test_a_password_that_an_earlier_release_kept_goes_no_further(dtamer, monkeypatch):
    with monkeypatch.context() as earlier:
        for module in (agentfile, folder):
            earlier.setattr(module, "without_secrets", lambda value: value)
        train(dtamer, "their_game.py", "--env-arg", f"url={URL}")
    dtamer("evaluate", "run", "--games", 1)
    assert "s3cr3t" not in dtamer("inspect", "run") + dtamer("replay", "run") + dtamer(
        "export", "run"
    )
    assert {path.parent.name for path in holders("s3cr3t")} == {"run"}


@pytest.mark.slow
def test_nor_does_one_in_an_earlier_releases_encoder(dtamer, monkeypatch):
    put_encoder({"env_args": {"url": URL}})
    assert b"s3cr3t" not in Encoder.open(SENT).data  # of the oldest kind, with no checksum
    with open(SENT, "r+b") as file:
        append_checksum(file)
    with monkeypatch.context() as earlier:
        earlier.setattr("dtamer.runtime.encoders.encoder.without_secrets", lambda value: value)
        dtamer("train", "--env", "their_game.py", "--encoder", SENT, *BRIEFLY, "--out", "old")
    assert len(holders("s3cr3t")) == 3
    dtamer("train", "--env", "their_game.py", "--encoder", SENT, *BRIEFLY, "--out", "new")
    dtamer("train", "--from", "old", *BRIEFLY, "--out", "from")
    dtamer("train", "--resume", "old", "--minutes", 0.01)
    dtamer("replay", "old", "--out", "again")
    for run in ("old", "new", "from", "again"):
        dtamer("inspect", run)
    dtamer("export", "old")
    assert sorted(holders("s3cr3t")) == [Path(SENT), Path("old/log.sqlite")]


def test_no_message_has_a_password(refused, monkeypatch):
    monkeypatch.setattr("dtamer.runtime.tasks.robot.camera.Capture._open", lambda self: False)
    for command in (
        ["record", "--camera", URL],
        ["record", "--minutes", URL],
        ["record", "--env", "their_game.py", "--env-arg", f"url={URL}", "--env-arg", "size=-1"],
        ["evaluate", URL],
    ):
        assert "user:<hidden>@cam" in refused(*command)
