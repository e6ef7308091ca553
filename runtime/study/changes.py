"""A study that has begun never changes unnoticed.

An edit to what its file measures is refused. A learner or a default encoder may also change while
the file stays the same, as with a new dtamer. That is refused until the researcher accepts it.
"""

import json
from pathlib import Path
from typing import Any

from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.legacy import RETIRED
from dtamer.runtime.storage.legacy.study import LAST_COMMIT, unrecorded
from dtamer.runtime.study.participants import FILE, Participant, read_participants
from dtamer.runtime.study.protocol import AgentSetup, Protocol, may_mean

ACCEPTED = "accepted.json"  # in the results: each condition's agent, when a change was accepted


def enrolled(protocol: Protocol, results: Path) -> list[Participant]:
    """All who have begun, provided that the file has not been edited since."""
    everyone, today = read_participants(results), protocol.record()
    for each in everyone:
        if edited := _edited_keys(each.protocol, today, protocol):
            raise InputError(
                f"{protocol.path} has changed since {results} was begun ({', '.join(edited)}): "
                f"put back what is in {each.folder / FILE}, or move {results} away to start anew"
            )
    return everyone


def check_agents(protocol: Protocol, results: Path, accept: bool) -> str:
    """Refuse agents unlike those of earlier participants. Return the changes accepted just now."""
    everyone, path = enrolled(protocol, results), results / ACCEPTED
    today = {name: agent.record for name, agent in protocol.agents.items()}
    text = json.dumps(today, indent=2, sort_keys=True)
    if path.is_file() and path.read_text("utf-8", "replace") == text:
        return ""
    if not (changes := "; ".join(_changes(protocol, everyone))):
        return ""
    if not accept:
        commit = LAST_COMMIT.get(max(each.version for each in everyone))
        way = f"dtamer's commit {commit}" if commit else "the learner and encoder that it had"
        raise InputError(
            f"{protocol.path} cannot go on as it was begun ({changes}): finish it with {way}, or "
            "add --accept-change to go on with today's learner, whose runs a report keeps apart"
        )
    with atomic_write(path) as file:
        file.write(text.encode())
    return changes


def _edited_keys(then: dict[str, Any], today: dict[str, Any], protocol: Protocol) -> list[str]:
    edited = [key for key in today if key != "conditions" and then.get(key) != today[key]]
    if then["conditions"].keys() != today["conditions"].keys():
        return [*edited, "conditions"]
    for name, new in today["conditions"].items():
        old = then["conditions"][name]
        differing = {key for key in new if old.get(key) != new[key]}
        encoder = old["encoder"]
        if not (protocol.agents[name].has_encoder(encoder) or may_mean(protocol.encoder, encoder)):
            edited.append("encoder")
        if old["learner"] in RETIRED:
            differing.discard("learner")
        if differing - {"encoder", "learner_version", "learner_settings"}:
            edited.append("conditions")
    if not edited and _question_order(then) != _question_order(today):
        return ["the order of the questions"]
    return list(dict.fromkeys(edited))


def _question_order(protocol: dict[str, Any]) -> list[tuple[str, str]]:
    """It sways the answers, and a page that is still open sends them by their numbers."""
    questionnaires = protocol["questionnaires"]
    return [(name, key) for name, each in questionnaires.items() for key in each["questions"]]


def _changes(protocol: Protocol, everyone: list[Participant]) -> list[str]:
    """For each condition, the first way in which a record or a run differs from today's agent."""
    earlier = [pair for each in everyone for pair in each.protocol["conditions"].items()]
    for name, run in (teaching for each in everyone for teaching in each.teachings()):
        agent = run.settings["agent"]
        earlier.append((name, agent | {"encoder": agent["encoder_sha256"] or VECTOR}))
    found: dict[str, str] = {}
    for name, then in earlier:
        if change := _change(then, protocol.agents[name]):
            found.setdefault(name, f"in condition {name!r}, {change}")
    return list(found.values())


def _change(then: dict[str, Any], agent: AgentSetup) -> str:
    today, learner = agent.record, agent.learner
    if then["learner"] != learner:
        return f"{then['learner']} gives way to {learner}"
    if not agent.has_encoder(then["encoder"]):
        name = agent.encoder.name if isinstance(agent.encoder, Encoder) else agent.encoder
        return f"an encoder that no run holds gives way to {name}"
    if then.get("learner_version") is None:
        arch = agent.encoder.info.get("arch") if isinstance(agent.encoder, Encoder) else None
        then = today | unrecorded(learner, arch)
    if then["learner_version"] != (version := today["learner_version"]):
        return f"{learner} was version {then['learner_version']}, and is {version}"
    settings = today["learner_settings"]
    for key, value in (then["learner_settings"] or {}).items():
        if settings.get(key, value) != value:
            return f"{learner} had {key} {value}, and has {settings[key]}"
    return ""
