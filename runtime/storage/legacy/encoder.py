"""What an earlier release left out of an encoder's metadata, and of a recording's header."""

from typing import Any

from dtamer.runtime.encoders.encoder import Encoder


def upgrade(encoder: Encoder) -> Encoder:
    """Its network runs as it is."""
    upgrade_origin(encoder.info)
    return encoder


def upgrade_origin(info: dict[str, Any]) -> None:
    # Before files said so, all but the plainest observations gave way to the rendering.
    info.setdefault("options", {"picture": "rendering"} if info["task"] else {})
    info.setdefault("teach_by", teach_by_of(info["task"]))


def teach_by_of(task: str | None) -> str | None:
    """The way of teaching of a task that was stored before tasks had one."""
    return "outcomes" if task == "ALE/Bowling-v5" else None
