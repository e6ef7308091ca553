"""Whether an encoder still knows the frames that a task shows.

One for a camera must not be lost. One with no summary of the scene knows things by their colours,
and must keep to pretraining's record of them. An older one, with no record, is judged by its
output, which shows that it has gone blind, but misses subtler changes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.encoders.appearance import changes, looks_alike
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.specs import Frame

PLAY = 20  # frames, in which an encoder has had time to show what it follows
# In pretraining a feature had mean 0, and a deviation of 1 at most.
STUCK = 0.2  # the deviation of the liveliest, while things move
FAR = 4.0  # their mean square
PINNED = 3.9  # one's size, where `places` clips it at 4
NEAR, STILL = 0.08, 0.012  # of the frame's side: a distance, and a keypoint's deviation


def fits(encoder: Encoder, frames: Sequence[Frame]) -> bool:
    """`frames` follow one another: a few seconds of random play, or a robot's view at rest."""
    if encoder.info["frame_shape"] not in (None, list(frames[0].shape[:2])):
        return False
    stream = encoder.bind()
    for frame in frames if encoder.info.get("novelty") else ():
        stream.encode(frame)
    if stream.lost or encoder.info.get("attention"):
        return not stream.lost
    prepared = np.array([encoder.prepare(frame) for frame in frames])
    if "appearance" in encoder.info:
        try:
            return looks_alike(encoder.info["appearance"], prepared)
        except (LookupError, TypeError, ValueError):  # the record is damaged
            return False
    features, keypoints = _encode(encoder, frames)
    stuck = changes(prepared).any((1, 2)).sum() >= PLAY and features[1:].std(0).max() < STUCK
    if stuck or np.median(np.square(features).mean(1)) > FAR:
        return False
    if encoder.info.get("arch") != "places":
        return True
    pinned = len(frames) >= PLAY and (np.abs(features) > PINNED).mean(0).max() > 0.75
    return not (pinned or _misses(encoder, keypoints) or _is_flooded(encoder, frames, keypoints))


def _misses(encoder: Encoder, keypoints: NDArray[np.float64]) -> bool:
    """Whether it never finds most of its objects, or one that a fixed view always showed.

    An object that came and went was given a feature for its presence.
    """
    missed = set(np.flatnonzero(keypoints[..., 0].max(0) < 0.5))
    if len(keypoints) >= PLAY and len(missed) > keypoints.shape[1] / 2:
        return True
    placed, passing = (
        {slots[0] for family, slots, _ in encoder.info["follows"] if family == wanted}
        for wanted in ("place", "presence")
    )
    return not encoder.info["made"].get("view_moves") and bool(missed & placed - passing)


def _is_flooded(encoder: Encoder, frames: Sequence[Frame], keypoints: NDArray[np.float64]) -> bool:
    """Whether it takes the background for an object, which it then finds in a blank frame too."""
    colour = np.median(encoder.prepare(frames[-1]), (0, 1)).astype(np.uint8)
    [blank] = _encode(encoder, [np.full((*frames[-1].shape[:2], 3), colour)])[1]
    near, still = np.abs(keypoints.mean(0) - blank) < NEAR, keypoints.std(0) < STILL
    return bool(((near & still).all(1) & (blank[:, 0] > 0.5)).any())


def _encode(encoder: Encoder, frames: Sequence[Frame]) -> list[NDArray[np.float64]]:
    """Each frame's features, and its N×slots×3 keypoints: presence, y and x."""
    stream = encoder.bind()
    steps = [(stream.encode(frame), stream.places().copy()) for frame in frames]
    return [np.array(each, float) for each in zip(*steps, strict=True)]
