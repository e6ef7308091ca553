"""Whether an encoder still knows the frames that a task shows."""

from collections.abc import Sequence

from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.specs import Frame


def fits(encoder: Encoder, frames: Sequence[Frame]) -> bool:
    """`frames` follow one another: a few seconds of random play, or a robot's view at rest."""
    return encoder.info["frame_shape"] in (None, list(frames[0].shape[:2]))
