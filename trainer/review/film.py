"""A run's frames as WebM, each at its own time."""

import io
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction

import av
import numpy as np

from dtamer.runtime.storage.runlog.frames import Kept

LEAST_SIDE = 256  # a small picture is enlarged, as video keeps colour at half the resolution
MILLISECOND = Fraction(1, 1000)
OPTIONS = {"deadline": "realtime", "cpu-used": "-8", "crf": "10", "b": "400k", "g": "100"}


def film(frames: Iterable[Kept], milliseconds: Sequence[int], tick: Callable[[], object]) -> bytes:
    """Each frame lasts from its time to the next. There is one more time, for the end."""
    file, times = io.BytesIO(), iter(milliseconds)
    with av.open(file, "w", "webm") as container:
        stream = container.add_stream("libvpx", 20, OPTIONS, time_base=MILLISECOND)
        stream.thread_count = 1  # libvpx's threads spin, and on a busy computer take far longer
        for number, kept in enumerate(frames):
            pixels = np.ascontiguousarray(kept.pixels)
            if not number:
                stream.width, stream.height = _size(kept)
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if pixels.ndim == 3 else "gray")
            frame = frame.reformat(stream.width, stream.height, "yuv420p", interpolation="POINT")
            frame.pts, frame.time_base = next(times), MILLISECOND
            container.mux(stream.encode(frame))
            tick()
        frame.pts = next(times)
        container.mux([*stream.encode(frame), *stream.encode()])
    return file.getvalue()


def _size(kept: Kept) -> tuple[int, int]:
    """Even, and in the shape that was observed, whichever side has been thinned."""
    top, bottom, left, right = kept.crop or (0, kept.size[0], 0, kept.size[1])
    longer = max(bottom - top, right - left)
    scale = -(-LEAST_SIDE // longer) if longer <= LEAST_SIDE else 320 / longer
    width, height = (max(2 * round(side * scale / 2), 2) for side in (right - left, bottom - top))
    return width, height
