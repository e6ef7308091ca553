"""What an earlier release left out of an encoder's metadata. Its network runs as it is."""

from dtamer.runtime.encoders.encoder import Encoder


def upgrade(encoder: Encoder) -> Encoder:
    task = encoder.info["task"]
    # Before encoders said so, all but the plainest observations gave way to the rendering.
    encoder.info.setdefault("options", {"picture": "rendering"} if task else {})
    encoder.info.setdefault("teach_by", teach_by_of(task))
    return encoder


def teach_by_of(task: str | None) -> str | None:
    """The way of teaching of a task that was stored before tasks had one."""
    return "outcomes" if task == "ALE/Bowling-v5" else None
