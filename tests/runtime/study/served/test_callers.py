"""Whose record a browser reaches, who is dealt a condition, and what the open web sends."""

import signal
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from dtamer.runtime.study.participants import read_participants

pytestmark = pytest.mark.slow

TEACH = 'task = "dtamer/Catch-v0"\ngames = 0\npractice_minutes = 0\nconsent = "May we?"\n'
RESULTS = Path("study-results")


def follow(person, id):
    link = person.ask()[1].split(f'id="{id}" href="')[1].partition('"')[0]
    person.query = dict(parse_qsl(urlsplit(link).query))
    return person


def test_the_next_person_at_a_browser_cannot_reach_the_lasts_record(server):
    server.start(TEACH + "minutes = 0.001")
    browser = server.person().reach("Teach")
    browser.connect().watch(lambda state: "ending" in state)
    thanks, [first] = browser.ask()[1], read_participants(RESULTS)
    assert first.code in thanks and f"participant={first.id}" in thanks
    browser.query = {"participant": first.id}  # as the page leaves its address, for a reload
    assert first.code in browser.ask()[1]

    browser.query, browser.received = {}, ""
    assert browser.title == "Consent"
    for browser.query in ({"participant": first.id}, {}):
        browser.ask("withdraw", {})
        assert browser.title in ("This ID has finished the study", "Consent")
    browser.reach("Teach")
    assert first.code not in browser.received and len(read_participants(RESULTS)) == 2

    # The second leaves half way, and a third opens the link.
    server.stop(signal.SIGTERM)
    server.start()
    assert browser.title == "Welcome back" and "May we?" in browser.ask()[1]
    assert "Nothing has been recorded" in browser.ask("declined")[1]
    assert follow(browser, "other").title == "Consent"
    browser.query = {"participant": read_participants(RESULTS)[1].id, "page": "typed"}
    assert browser.title == "Welcome back"
    browser.query = {}
    assert browser.go_on()[0] == 204 and browser.title == "Teach"
    browser.ask("withdraw", {})
    assert [browser.title, browser.title] == ["You have withdrawn", "Consent"]


def test_one_whose_id_was_taken_agrees_and_has_a_record_of_their_own(server):
    study = 'id_parameter = "PROLIFIC_PID"\ninstructions = "![a](art/a%20b.png) [b](./b.pdf)"'
    Path("art").mkdir()
    for name in ("art/a b.png", "b.pdf", "art/other.png"):
        Path(name).write_text(name)
    server.start(TEACH + study)
    assert "blank" in server.person(PROLIFIC_PID=" ").ask()[1]
    assert "blank" not in server.person().ask()[1]
    slip = server.person(PROLIFIC_PID="P04", STUDY_ID="s", SESSION_ID="t", other="u").reach("Teach")
    [before] = read_participants(RESULTS)
    assert before.link == {"STUDY_ID": "s", "SESSION_ID": "t"}

    invitation = server.invite("P04")
    real = server.person(PROLIFIC_PID="P04", invitation=invitation)
    assert "May we?" in real.ask()[1] and "return your submission" in real.ask("declined")[1]
    real.ask("", {"part": "teaching"})
    assert follow(real, "other").title == "Consent" and read_participants(RESULTS) == [before]
    real.reach("Welcome")
    assert [each.id for each in read_participants(RESULTS)] == ["P04", "P04 (2)"]
    server.order(withdraw="P04")
    assert "researcher has taken you out" in slip.title and "return your" in slip.ask()[1]

    assert [real.ask(name)[1] for name in ("art/a%20b.png", "b.pdf")] == ["art/a b.png", "b.pdf"]
    record = "study-results/participant-002/participant.json"
    for name in ("art/other.png", "art", "study.toml", record, f"art/../{record}"):
        assert real.ask(name)[0] == 404
    assert real.ask("", {"part": "welcome"}, **{"Content-Encoding": "gzip"})[0] == 400
    assert real.ask("", {"part": "welcome"}, Host="localhost")[0] == 403
    said = server.stop(signal.SIGTERM)
    assert "must pass the Host header" in said and "failed" not in said


def test_conditions_are_dealt_with_a_seat_until_the_study_closes(server):
    study = "max_participants = 1\nclose_at = 2\nminutes = 0.001\n[conditions.a]\n[conditions.b]"
    server.start(TEACH + study, ABSENT_SECONDS=1)
    ann = server.person("ann").reach("Teach")
    gone = server.person("gone").reach("Please wait")
    gone.ask("", {"part": "welcome"})
    assert server.roster()["gone"]["Conditions"] == "" and len(list(RESULTS.iterdir())) == 1
    server.until(lambda: ann.ask("here") and "gone" not in server.roster())
    server.stop(signal.SIGTERM)

    server.start(ABSENT_SECONDS=90, RESERVED_SECONDS=90)
    bob, late = (server.person(id).reach("Please wait") for id in ("bob", "late"))
    ann.connect().watch(lambda state: "ending" in state)
    assert [each.title for each in (ann, bob)] == ["Thank you", "Welcome"]
    assert late.title == gone.title == "This study is full"
    assert sorted(each.conditions for each in read_participants(RESULTS)) == [["a"], ["b"]]


def test_one_who_gives_up_their_seat_leaves_their_place_in_the_balance_and_the_count(server):
    study = "close_at = 2\nminutes = 0.001\n[conditions.a]\n[conditions.b]"
    server.start(TEACH + study)
    ann, gone = (server.person(id).reach("Teach") for id in ("ann", "gone"))
    ann.connect().watch(lambda state: "ending" in state)
    assert server.person("bob").title == "This study is full"
    server.stop(signal.SIGTERM)
    server.start(RESERVED_SECONDS=0)
    server.until(lambda: server.person("bob").title == "Consent")
    server.person("bob").reach("Teach")
    _, dropped, bob = read_participants(RESULTS)
    assert (bob.id, bob.conditions) == ("bob", dropped.conditions)
    assert server.person("late").title == "This study is full"
    assert gone.title == "Welcome back" and gone.go_on()[0] == 204 and gone.title == "Teach"


@pytest.mark.parametrize("anew", [{"Sec-Fetch-Site": "none"}, {"Upgrade-Insecure-Requests": "1"}])
def test_their_own_link_asks_whoever_opens_it_again(anew, server):
    server.start(TEACH + "minutes = 0.001")
    browser = server.person("ann").reach("Teach")
    assert "Start" in browser.ask(**{"Sec-Fetch-Site": "same-origin"})[1]  # a reload
    assert "as <bdi>ann</bdi>" in browser.ask(**anew)[1] and browser.title == "Welcome back"
    follow(browser, "other").reach("Teach")
    assert [each.id for each in read_participants(RESULTS)] == ["ann", "ann (2)"]
    browser.query = {"participant": "ann"}
    assert browser.title == "Welcome back" and browser.go_on()[0] == 204
    browser.connect().watch(lambda state: "ending" in state)
    assert read_participants(RESULTS)[0].code in browser.ask(**anew)[1]


def test_each_address_behind_a_proxy_has_its_own_allowance(server):
    server.start(TEACH, NEWCOMERS_AN_HOUR=1)
    for number, (address, status) in enumerate(
        [
            ("::ffff:192.0.2.1", 204),
            ("::ffff:192.0.2.2", 204),
            ("192.0.2.3:5000", 204),
            ("192.0.2.9, 192.0.2.4:5000", 204),
            ("[2001:db8:1::1]:5000", 204),
            ("[::ffff:192.0.2.5]:5000", 204),
            ("192.0.2.1:6000", 429),
            ("2001:db8:1::2", 429),
        ]
    ):
        (person := server.person(f"P{number}")).ask()
        assert person.ask("", {"part": "consent"}, **{"X-Forwarded-For": address})[0] == status


@pytest.mark.parametrize("typed", [False, True])
def test_a_tab_that_was_left_open_does_not_vouch_for_the_next_person(typed, server):
    server.start(TEACH + 'id_parameter = "ID"' * typed, PRESENT_SECONDS=3600)
    query = {"ID": "P04", "page": "typed"} if typed else {}
    browser = server.person(**query).reach("Teach")
    browser.query = {}
    browser.ask(**{"Sec-Fetch-Site": "none"})
    browser.query = query
    assert browser.title == "Welcome back"
    assert "Nothing has been recorded" in browser.ask("declined")[1]
    assert browser.go_on()[0] == 204 and browser.title == "Teach"
    assert 'data-part="teaching"' in browser.ask("withdraw")[1]  # so it keeps their seat
