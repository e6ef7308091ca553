"""A participant's record of version 1 or 2, and what the releases that wrote those taught with."""

from pathlib import Path
from typing import Any

from dtamer.runtime.control.events import Rules

# For each version of the record, the last commit that can go on with its study as it was.
LAST_COMMIT = {1: "e147752", 2: "e147752"}
# What a condition that names a retired learner goes on with. Empty is the task's default.
SUCCESSORS = {"kernel": "episodic", "dual": ""}

_BOWLING_GREY = "2e4c4c9560118d397a84bf9d0949243dc7c3d29b7b7df658457237cc6230b9a5"
_CATCH_GREY = "0295996045b4eea42ee5fb122b8e72e506c55a37d62cba0125ad6d12886eccb3"
# Encoders that are packaged no more, by the names that a study's file may have for them.
ONCE_PACKAGED = {
    "bowling": _BOWLING_GREY,
    "bowling-grey": _BOWLING_GREY,
    "catch": _CATCH_GREY,
    "catch-grey": _CATCH_GREY,
}


def upgrade(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    """`version` stays as it was read."""
    if record["version"] not in LAST_COMMIT:
        return record
    if "condition" in record:  # which says of their progress only whether they had practised
        done = ["welcome"] * any(map(Path.is_dir, folder.iterdir()))
        if record.pop("practised"):
            done = ["welcome", "play", ".practice"]
        record.update(conditions=[record.pop("condition")], done=done, answers=[])
    # What had its default was null or left out. A learner's version and settings were not kept.
    protocol = record["protocol"]
    for key, default in {"design": "between", "options": {}, "questionnaires": {}}.items():
        protocol[key] = protocol.get(key) or default
    protocol["options"] |= {"reading": 1}  # its task is read as it was then, for newcomers too
    left_out = Rules()._asdict() | {"encoder": protocol.pop("encoder")}
    left_out |= dict.fromkeys(["learner_version", "learner_settings"])
    left_out |= dict.fromkeys(["rate", "repeat", "between_games"])
    protocol["conditions"] = {
        name: left_out | condition for name, condition in protocol["conditions"].items()
    }
    return record


def unrecorded(learner: str, arch: str | None) -> dict[str, Any]:
    """What is known of the version and settings that a new agent had, on this kind of encoder."""
    if ":" in learner:  # a researcher's own
        return {}
    settings = {}
    if learner == "paper":
        presses, scale = (2, 0.5) if arch == "places" else (8, 1.0)
        settings = {"replay_presses": presses, "feature_scale": scale}
    return {"learner_version": 1, "learner_settings": settings}
