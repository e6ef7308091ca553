"""A run's frames as WebM, each at its own time, with what the encoder attended to."""

import io
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import av

from dtamer.runtime.display.picture import draw_sight
from dtamer.runtime.specs import Frame
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.review.story import game_starts

MILLISECOND = Fraction(1, 1000)
OPTIONS = {"deadline": "realtime", "cpu-used": "-8", "crf": "10", "b": "400k", "g": "100"}
OPTIONS["lag-in-frames"] = "0"  # so that each frame comes back at once


def film(run: Run, milliseconds: Sequence[int], tick: Callable[[], object]) -> bytes:
    """Each frame lasts from its time to the next. There is one more time, for the end."""
    file, ends = io.BytesIO(), dict(pairwise(milliseconds))
    with av.open(file, "w", "webm") as container:
        stream = container.add_stream("libvpx", 20, OPTIONS, time_base=MILLISECOND)
        stream.thread_count = 1  # libvpx's threads spin, and on a busy computer take far longer
        for start, picture in zip(ends, sights(run), strict=True):
            if not stream.codec_context.is_open:
                stream.height, stream.width = (side + side % 2 for side in picture.shape[:2])
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = frame.reformat(stream.width, stream.height, "yuv420p", interpolation="POINT")
            frame.pts, frame.time_base = start, MILLISECOND
            for packet in stream.encode(frame):
                packet.duration = ends[start] - start  # or a browser takes the stream's rate
                container.mux(packet)
            tick()
    return file.getvalue()


def sights(run: Run) -> Iterator[Frame]:
    """What Tab would have shown at each step, as far as the frame was kept."""
    encoder = run.encoder()
    assert encoder is not None
    stream, starts = encoder.bind(), game_starts(run)
    for number, kept in enumerate(run.frames()):
        frame, crop = kept.frame(), encoder.crop
        if number in starts:
            stream.previous = None
        if not encoder.grey:  # which is slow, and has nothing to show
            stream.encode(frame)
        if kept.crop and crop:
            top, bottom, left, right = kept.crop
            frame = frame[top:bottom, left:right]
            crop = crop[0] - top, crop[1] - top, crop[2] - left, crop[3] - left
        yield draw_sight(frame, crop, stream.places(), stream.attention())
