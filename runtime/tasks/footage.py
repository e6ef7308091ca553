"""A video file's frames and their times, through PyAV."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dtamer.runtime.errors import require
from dtamer.runtime.specs import Frame

WHOLE = 0.9  # of the frames that a file says it holds; an edit may leave a few out


class BrokenVideo(Exception):
    """It has no frames, or fewer than it should."""


def timed_frames(path: Path, rate: float | None = None) -> Iterator[tuple[float, Frame]]:
    """Upright RGB frames, each with its seconds from the first, and at most `rate` a second.

    Times are the frames' own stamps, as phones and browsers vary the rate or state none. Only a
    bare stream, which has no stamps, goes by its header.
    """
    av, first, slot, packets = require("av", "camera"), None, -1, 0
    # With no protocol allowed, a playlist that is named as a video opens nothing else.
    alone = {"protocol_whitelist": "none"}
    try:
        with (
            path.open("rb") as file,
            av.open(file, container_options=alone, metadata_errors="ignore") as container,
        ):
            if not container.streams.video:
                raise BrokenVideo(path)
            stream, count = container.streams.best("video"), 0
            for packet in container.demux(stream):
                packets += bool(packet.size)
                for frame in packet.decode():
                    t = count / (stream.guessed_rate or 25) if frame.time is None else frame.time
                    first, count = t if first is None else first, count + 1
                    # The quarter keeps stamps that are rounded, or jitter, in their own slot.
                    last, slot = slot, int((t - first) * rate + 0.25) if rate else count
                    if slot != last:
                        pixels = frame.to_ndarray(format="rgb24")
                        yield float(t - first), np.rot90(pixels, round(frame.rotation / 90))
            if first is None or packets < WHOLE * stream.frames:
                raise BrokenVideo(path)
    except av.FFmpegError as error:
        raise BrokenVideo(path) from error
