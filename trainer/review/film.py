"""A run's film, as WebM: what its agent observed or, for a state, its game played again."""

import base64
import io
import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import islice, pairwise
from typing import Any

import numpy as np

from dtamer.runtime.activities.games import check_game
from dtamer.runtime.activities.rebuild import fresh_agent, sitting_seed
from dtamer.runtime.activities.taught import open_taught
from dtamer.runtime.display.picture import draw_sight
from dtamer.runtime.errors import InputError, require
from dtamer.runtime.specs import Frame
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.options import Options

MILLISECOND, MAX_SIDE = Fraction(1, 1000), 420
MAX_DRAWN = 6000  # pictures of a game that is played again, as each takes it milliseconds
OPTIONS = {"deadline": "realtime", "cpu-used": "-8", "crf": "10", "b": "400k", "g": "100"}
OPTIONS["lag-in-frames"] = "0"  # so that each frame comes back at once


def make_film(
    run: Run, env: str | None, times: Sequence[int], notes: list[str], tick: Callable[[int], object]
) -> dict[str, Any]:
    """The `film` and how many steps are `filmed`. What is lacking is added to `notes`.

    `times` has each step's millisecond, and then the end's. `env` is what the user has named.
    """
    agent, steps = run.settings["agent"], run.end.steps
    every = 1 if run.has_frames else math.ceil(steps / MAX_DRAWN)
    try:
        if not (run.has_frames or (agent and not agent["encoder_sha256"])):
            raise InputError(f"it has no frames: {run.why_no_frames()}")
        pictures = sights(run) if run.has_frames else _played_again(run, env, every)
        data, count = _encode(pictures, [*times[:-1:every], times[-1]], lambda: tick(every))
    except InputError as error:
        notes.append(f"There is no film, as {error}.")
        return {"filmed": 0}
    if missing := run.missing_frames():
        notes.append(f"The film is grey for {missing} steps, whose frames are damaged or not kept.")
    if every > 1:
        notes.append(f"The run is long, so the film has one step in {every}.")
    if (filmed := min(count * every, steps)) < steps:
        ends = f"The film ends at step {filmed}" if filmed else "There is no film"
        notes.append(f"{ends}, as its game could not be played again in the same way.")
    return {"film": base64.b64encode(data).decode(), "filmed": filmed}


def _encode(
    pictures: Iterator[Frame], times: Sequence[int], tick: Callable[[], object]
) -> tuple[bytes, int]:
    av, file, count = require("av", "video"), io.BytesIO(), 0
    with av.open(file, "w", "webm") as container:
        stream = container.add_stream("libvpx", 20, OPTIONS, time_base=MILLISECOND)
        stream.thread_count = 1  # libvpx's threads spin, and on a busy computer take far longer
        for picture, (start, end) in zip(pictures, pairwise(times), strict=False):
            if not count:
                scale = min(MAX_SIDE / max(picture.shape), 1) / 2
                stream.height, stream.width = (2 * round(scale * n) or 2 for n in picture.shape[:2])
            frame = av.VideoFrame.from_ndarray(picture, "rgb24" if picture.ndim > 2 else "gray")
            frame = frame.reformat(stream.width, stream.height, "yuv420p", interpolation="AREA")
            frame.pts, frame.time_base, count = start, MILLISECOND, count + 1
            for packet in stream.encode(frame):
                packet.duration = end - start  # or a browser takes the stream's rate
                container.mux(packet)
            tick()
    return file.getvalue(), count


def sights(run: Run) -> Iterator[Frame]:
    """What Tab would have shown at each step, as far as the frame was kept."""
    if not (encoder := run.settings["agent"] and run.encoder()):
        yield from (kept.frame() for kept in run.frames())
        return
    stream, starts = encoder.bind(), run.game_starts()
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


def _played_again(run: Run, env: str | None, every: int) -> Iterator[Any]:
    """The game's own pictures under the logged actions, for as long as it has the logged state."""
    check_game(run, agent := fresh_agent(run), env)
    starts = [each["after_step"] for each in run.sittings()]
    for number, (first, last) in enumerate(pairwise([*starts, run.end.steps])):
        with open_taught(agent, env, sitting_seed(run, number), Options()) as task:
            if task.spec.robot:
                raise InputError("it is a robot's")
            task.reset()
            for step, row in islice(run.steps(first), last - first):
                if (step - 1) % every == 0:
                    if (view := task.show()).ndim < 2:
                        raise InputError("its task draws no picture")
                    if not np.allclose(np.asarray(task.observe()), row.inputs(0)[1], 1e-4):
                        return
                    yield view
                if task.apply(row.applied).done:
                    task.reset()
