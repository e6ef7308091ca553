"""The server, its processes and its files, with scripted people."""

import json
import re
import shutil
import signal
import socket
import ssl
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import websocket

from dtamer.runtime.display.status import WAYS
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.study.participants import read_participants
from dtamer.runtime.study.reports import Listing, note

pytestmark = pytest.mark.slow

CATCH = 'task = "dtamer/Catch-v0"\n'
TEACH = CATCH + "games = 0\npractice_minutes = 0\n"
RESULTS = Path("study-results")
FIRST = RESULTS / "participant-001"


def presses(folder=FIRST):
    with Run(folder / "teaching") as run:
        run.verify()
        return run.presses()


def test_no_press_is_lost_or_doubled_whatever_is_cut_off(server, refused):
    ann = server.start(TEACH).person("ann").reach("Teach").connect().play()
    assert "being served" in refused("study", "study.toml", "--serve", "0")
    sent = []

    def cut(how):
        """One press is answered, and one is on its way. The page then sends all again."""
        sent.append(ann.press())
        ann.watch(lambda _: sent[-1]["n"] in ann.answers)
        sent.append(ann.press("bad"))
        how()
        ann.connect().watch(lambda state: "t" in state)
        assert ann.state["t"] < sent[-1]["seen"] + 30
        ann.answers.clear()
        for message in sent:
            ann.send(**message)
        ann.watch(lambda _: len(ann.answers) == len(sent)).play()
        assert all(ann.answers.values())
        assert ann.state["good"] == ann.state["bad"] == len(sent) / 2

    def kill_all():
        for process in (*(workers := server.workers()), server.process):
            process.kill()
        server.process.wait()
        server.until(lambda: not any(map(is_alive, workers)))
        server.start()

    cut(lambda: ann.socket.shutdown())
    cut(kill_all)
    ann.socket.shutdown()
    assert "all saved" in server.stop(signal.SIGINT)
    logged = presses()
    assert [press.value for press in logged] == [1, -1] * 2
    for press, message in zip(logged[::2], sent[::2], strict=True):
        assert press.t == message["seen"] and press.latency >= 0
    with Run(FIRST / "teaching") as run:
        assert [each["reason"] for each in run.sittings()] == [None, "quit by server"]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_nobody_reads_or_steers_anothers_run_or_sees_a_condition(server):
    server.start(
        TEACH + '[conditions.hushhush]\nlearner = "paper"\ndelay = "gamma"\nrate = 17\n'
        "show_score = false\nshow_predictions = false\n"
    )
    ann = server.person("../ann").reach("Teach").connect().play()
    eve = server.person("eve").reach("Teach")
    for eve.query["participant"] in ("../ann", "../ANN"):
        assert eve.ask()[0] == 403 and eve.title == "This ID has begun in another browser"
        assert json.loads(eve.ask("here")[1]) == {"part": None}
        eve.ask("", {"part": "consent"})
        eve.ask("withdraw", {})
        assert eve.connect().state.keys() == {"link", "ending"} and not eve.pictures
    assert server.person(token="é").ask("researcher")[0] == eve.ask("researcher")[0] == 403
    assert eve.ask("researcher", {"withdraw": "../ann"})[0] == 403
    assert ann.ask("withdraw", {}, Origin="http://127.0.0.1:1")[0] == 403
    with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
        ann.connect(origin="http://127.0.0.1:1")

    barred = [ann.say(say) for say in ("faster", "explore", "places", "stop", "release", "quit", 1)]
    ann.press()
    ann.watch(lambda _: len(ann.answers) > len(barred)).play()
    assert [*ann.answers.values()] == [False] * len(barred) + [True] and ann.pictures
    assert "shares" not in ann.state and not ann.state["score"]
    assert not [
        w for w in ("hushhush", "gamma", "paper", "17 a", "Exploring:") if w in ann.received
    ]
    row = server.roster()["../ann"]
    assert (row["Conditions"], row["Part"][:7], row["Good"]) == ("hushhush", "Teach, ", "1")
    assert re.fullmatch(
        r"\d+ ms, worst \d+ ms \d+ ms", f"{row['Press latency']} {row['Round trip']}"
    )

    # With the researcher's link, another browser takes over, once.
    invitation = server.invite("../ann")
    new, late = (server.person("../ann", invitation=invitation) for _ in "12")
    assert new.go_on()[0] == 204 and new.connect().play().state["good"] == 1
    assert ann.ask()[0] == late.ask()[0] == 403

    # Withdrawing ends the process, and leaves nothing.
    report = Path("report")
    people = note(read_participants(RESULTS), Listing(folder=report, files={}))
    Listing(folder=report, files={}, people=people).write(report)
    assert server.order(withdraw="../ann")[0] == 303 and not server.workers()
    assert new.watch(lambda state: "ending" in state).title.startswith("The researcher has")
    eve.query["participant"] = "eve"
    assert eve.ask("withdraw", {})[0] == 204 and eve.title == "You have withdrawn"
    assert not list(RESULTS.iterdir()) and not server.roster() and not report.exists()
    assert "ann" not in server.stop(signal.SIGTERM)


def test_the_way_of_teaching_is_never_sent(server):
    server.start(TEACH + 'conditions.a.teach_by = "outcomes"')
    ann = server.person("ann").reach("Teach").connect().play()
    assert ann.ask()[0] == 200 and not [way for way in WAYS.values() if way in ann.received]


FRAGILE = """
import os
class Fragile(Simple):
    def feedback(self, value, t):
        print("A learner may print.")
        if value < 0:
            os._exit(3)
"""


def test_one_who_crashes_harms_no_other_and_the_rest_wait_their_turn(server, my_learner):
    my_learner(FRAGILE)
    study = TEACH + 'max_participants = 2\n[conditions.a]\nlearner = "my_learner:Fragile"\n'
    server.start(study, MAX_CRASHES=1, MAX_WAITING=2)
    ann, bob = (server.person(id).reach("Teach").connect() for id in ("ann", "bob"))
    cat, dan = (server.person(id).reach("Please wait") for id in ("cat", "dan"))
    assert server.person("eve").go_on()[0] == 429
    assert cat.connect().state["ending"] == "next" and len(server.roster()) == 4
    assert json.loads(dan.ask("turn")[1]) == {"part": "waiting", "place": 2}
    ann.play().press()
    ann.watch(lambda _: ann.answers)
    bob.play().press("bad")
    assert bob.watch(lambda state: "ending" in state).state["ending"] == "failed"
    assert "status 3" in server.roster()["bob"]["Last error"] and "status 3" not in bob.received
    assert ann.play().state["good"] == 1 and bob.connect().play().state["bad"] == 0

    bob.ask("withdraw", {})
    assert (dan.title, cat.title) == ("Please wait", "Welcome")
    assert server.roster()["dan"]["Status"] == "waiting"

    # A server that is killed leaves each process to save its own run.
    [worker] = server.workers()
    server.process.kill()
    server.until(lambda: not is_alive(worker))
    with Run(FIRST / "teaching") as run:
        assert run.sittings()[-1]["reason"] == "quit by server" and len(run.presses()) == 1
    server.start(RESERVED_SECONDS=60, LOST_SECONDS=0.3)
    assert [each.title for each in (dan, cat, ann)] == ["Consent", "Welcome", "Teach"]

    # A page that falls silent stops the clock, though its socket is open.
    silent_from = ann.connect().play().state["t"]

    def halted():
        with Run(FIRST / "teaching") as run:
            _, last = [*run.events()][-1]
        return (last.kind, last.value) == ("halt", 1) and last.t >= silent_from

    server.until(halted)
    ann.play()


def test_a_version_1_study_is_served_and_an_idle_seat_is_freed(
    server, dtamer, refused, kept, monkeypatch
):
    monkeypatch.chdir(kept("study-v1"))
    Path("study-rehearsal").rename(RESULTS)
    assert "e147752, or add --accept-change" in refused("study", "study.toml", "--serve", "0")
    server.start(flags=["--accept-change"])
    assert server.roster()["Zoë"]["Status"] == "away"
    nameless = server.person()
    assert "withdraw at any time" in nameless.ask()[1] and len(read_participants(RESULTS)) == 1
    nameless.reach("Play by hand")
    assert read_participants(RESULTS)[1].id.startswith("guest-")

    invitation = server.invite("Zoë")
    zoe = server.person("Zoë", invitation=invitation).reach("Teach").connect()
    zoe.play().socket.shutdown()
    server.stop(signal.SIGTERM)
    dtamer("train", "--resume", FIRST / "teaching", "--feedback", "simulated", "--headless")

    server.start(IDLE_SECONDS=0.2)
    thanks, record = zoe.ask()[1], read_participants(RESULTS)[0]
    assert record.is_complete() and record.consent and record.code in thanks
    nameless.reach("Play by hand")
    assert nameless.connect("play").watch(lambda s: "ending" in s).state["ending"] == "idle"


def test_sizes_rates_and_newcomers_are_limited_and_answers_checked(server):
    asked = '[questionnaires.q]\nwhen = "before"\nquestions.a = {text = "?", scale = [1, 3]}\n'
    study = f'{TEACH}id_parameter = "PID"\n{asked}questions.b = {{text = "?"}}'
    server.start(study, NEWCOMERS_AN_HOUR=2, REQUEST_BURST=70, REQUESTS_A_SECOND=0)
    for id in ("", "x" * 101, "a\nb", "{{%PROLIFIC_PID%}}"):
        assert server.person(PID=id).title == "Your ID"
    assert server.person(PID="none").ask("", {"part": "consent"})[0] == 403  # it has no cookie
    ann, bob = (server.person(PID=id).reach("Questions") for id in ("ann", "bob"))
    late = server.person(PID="late")
    assert late.go_on()[0] == 429
    assert late.ask("", {"part": "consent"}, **{"X-Forwarded-For": "192.0.2.1"})[0] == 204
    for answers, status in [
        ({"q1": "3", "q2": "a"}, 400),
        ({"q1": "0", "q2": " "}, 400),
        ({"q1": "0", "q2": "a" * 2001}, 400),
        ({"q1": "0", "q2": "a" * 28_000}, 413),
    ]:
        assert ann.go_on(**answers)[0] == status
    for text in ("=1+1 <b>良", "again"):
        assert ann.ask("", {"part": "questions 0 q", "q1": "2", "q2": text})[0] == 204
    assert [answer.value for answer in read_participants(RESULTS)[0].answers] == [3, "=1+1 <b>良"]

    for flood in (["x" * 300], ["{"], ['{"say": "undo", "at": 0}'] * 1000):
        ann.connect()
        with pytest.raises((OSError, websocket.WebSocketException)):
            for text in flood:
                ann.socket.send(text)
            ann.watch(lambda state: False)
    assert 429 in {bob.ask()[0] for _ in range(70)}
    server.stop(signal.SIGTERM)


def test_what_cannot_be_served_is_refused_in_one_line(refused, robot):
    Path("study.toml").write_text(f'task = "{robot}"')
    assert "is a robot, which no one may steer" in refused("study", "study.toml", "--serve")
    assert "is a robot" in refused("study", "--serve", "study.toml")
    assert "Missing argument 'STUDY'" in refused("study", "--serve", "0")
    Path("study.toml").write_text(CATCH)
    assert "leave out --participant" in refused("study", "study.toml", "--serve", "--headless")
    assert "--serve HOST:PORT" in refused("study", "study.toml", "--serve", "1:2:3")
    with socket.create_server(("127.0.0.1", 0)) as other:
        assert "another port" in refused("study", "study.toml", "--serve", other.getsockname()[1])
    assert not RESULTS.exists()


@pytest.mark.skipif(not shutil.which("caddy"), reason="needs caddy")
def test_the_manuals_https_proxy(server, documented, tmp_path):
    """As it is written, but on loopback, and so with a certificate of Caddy's own."""
    server.start(TEACH, NEWCOMERS_AN_HOUR=1)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    [recipe] = documented("studies.md", "caddyfile")
    recipe = recipe.replace("study.example.org", f"localhost:{port}")
    local = "admin off", "skip_install_trust", "local_certs", "default_bind 127.0.0.1"
    recipe = recipe.replace("{", "\n".join(["{", *local, "auto_https disable_redirects"]), 1)
    Path("Caddyfile").write_text(recipe.replace(":8000", f":{server.port}"))
    home = dict.fromkeys(["HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(tmp_path))
    caddy = subprocess.Popen([shutil.which("caddy"), "run"], env=home, stderr=subprocess.PIPE)
    server.stack.enter_context(caddy)
    server.stack.callback(caddy.kill)

    def visit(id):
        person = server.person(id)
        with suppress(OSError):
            person.tls = ssl.create_default_context(cafile="caddy/pki/authorities/local/root.crt")
            person.host = f"localhost:{port}"
            return person.ask() and person

    ann = server.until(lambda: visit("ann"))
    assert "Secure" in ann.set_cookie and "HttpOnly" in ann.set_cookie
    ann.reach("Teach").connect().play().press()
    assert ann.watch(lambda _: ann.answers).state["good"] == 1 and ann.pictures
    forged = {"X-Forwarded-For": "192.0.2.1"}
    assert visit("bob").ask("", {"part": "consent"}, **forged)[0] == 429

    server.stop(signal.SIGTERM)
    ann.query = {"participant": "ann@example.org", "token": server.token}
    assert ann.ask()[0] == ann.ask("researcher")[0] == 502
    caddy.terminate()
    log = caddy.communicate()[1].decode()
    assert "certificate obtained" in log
    assert not [word for word in ("participant=", server.token, "remote_ip") if word in log]


def test_a_conditions_settings_reach_its_process_and_not_its_page(server):
    condition = 'conditions.a = { learner = "deep-coach", settings = { step_size = 0.0123 } }\n'
    ann = server.start(TEACH + condition).person("ann").reach("Teach").connect().play()
    ann.socket.shutdown()
    server.stop(signal.SIGINT)
    with Run(FIRST / "teaching") as run:
        assert run.described_agent()["changed_settings"] == {"step_size": 0.0123}
    assert "step_size" not in ann.received and "deep-coach" not in ann.received
