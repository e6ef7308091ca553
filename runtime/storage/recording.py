"""A recording: a folder of frames to pretrain on.

`recording.json` describes it. `CLIP-PART.npy` holds up to five seconds of frames, and motion is
unbroken within a clip. Each file is whole or absent, so a crash costs only the last. The frames are
cropped and reduced. Those of version 1 are grey and 160×160, and its header has no checksum.
"""

import hashlib
import json
import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.control.events import Event, Kind, Step, Watcher
from dtamer.runtime.encoders.encoder import check_origin
from dtamer.runtime.encoders.preprocess import SIZE, reduce
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.formats.checksum import append_checksum
from dtamer.runtime.formats.kinds import refuse_newer
from dtamer.runtime.specs import Crop, Frame, check_crop, check_frame
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.legacy.encoder import upgrade_origin
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

FORMAT_VERSION = 2
HEADER, PREVIEW = "recording.json", "preview.png"
MAX_HEADER_BYTES = 10**5
PART_SECONDS = 5
MAX_WAITING_PARTS = 8  # past this, the loop waits for the disk
CAMERA_NOISE = 40  # grey levels; it changes fewer than one pixel in a hundred by more
NEVER_CHANGE = "see that the task or camera draws something that moves, inside any --crop"


class Origin(NamedTuple):
    """What an encoder must know of the frames that it was made from."""

    task: str | None = None
    frame_shape: tuple[int, int] | None = None
    crop: Crop | None = None
    options: dict[str, Any] | None = None  # how the task was opened
    teach_by: str | None = None


class Recording(Watcher):
    """Writes each step's frame, off the loop's thread. The folder appears with the first frame.

    Unless `named`, as for a camera alone, it does not tie an encoder to the task.
    """

    def __init__(self, folder: Path, task: Task, named: bool = True) -> None:
        self.folder = folder.absolute()  # as a task may change the working folder
        self.saved = 0  # the frames on disk
        self._crop = task.spec.observation.crop
        name, options = task.name if named else None, without_secrets(task.options.given())
        self._origin = Origin(name, None, self._crop, options, task.spec.teach_by)
        self._part_frames = math.ceil(PART_SECONDS * task.spec.pace.rate)
        self._frames: list[Frame] = []
        self._last: Frame | None = None
        self._first: Frame | None = None
        self.changed = False  # whether any frame has differed from the first, by more than noise
        self._noise = (CAMERA_NOISE, 0.01) if task.spec.robot else (0, 0)
        self._clip = self._part = 0
        self._writer = ThreadPoolExecutor(1, "dtamer-record")
        self._writes: deque[Future[None]] = deque()

    def on_step(self, step: Step) -> None:
        if not step.stale:
            frame = check_frame(step.observation)
            if self._crop:
                check_crop(self._crop, frame.shape)
            if self._last is None:
                origin = self._origin._replace(frame_shape=frame.shape[:2])
                self._writes.append(self._writer.submit(self._write_header, origin))
            elif frame.shape != self._last.shape:
                self._cut()
            self._last = frame
            self._frames.append(reduce(frame, self._crop).copy())
            self._first = self._frames[0] if self._first is None else self._first
            self.changed = self.changed or _differ(self._frames[-1], self._first, *self._noise)
        if step.stale or step.done:
            self._cut()
        elif len(self._frames) == self._part_frames:
            self._flush()

    def on_event(self, event: Event) -> None:
        if event.kind in (Kind.PAUSE, Kind.STOP) and event.value:
            self._cut()

    def poll(self) -> None:
        while self._writes and (self._writes[0].done() or len(self._writes) > MAX_WAITING_PARTS):
            self._writes.popleft().result()

    def close(self) -> None:
        """Write the last frames, and the very last as a picture, to show what the camera saw."""
        self._flush()
        self._writer.shutdown()
        self.poll()
        if self._last is not None:
            _write_preview(self._last, self.folder / PREVIEW)

    def _cut(self) -> None:
        self._flush()
        if self._part:
            self._clip, self._part = self._clip + 1, 0

    def _flush(self) -> None:
        if self._frames:
            path = self.folder / f"{self._clip:05}-{self._part:05}.npy"
            self._writes.append(self._writer.submit(self._write_part, path, self._frames))
            self._frames, self._part = [], self._part + 1

    def _write_header(self, origin: Origin) -> None:
        header = {"kind": "recording", "version": FORMAT_VERSION, "size": SIZE} | origin._asdict()
        with atomic_write(self.folder / HEADER) as file:
            file.write(json.dumps(header | {"sha256": _digest(header)}, indent=1).encode())

    def _write_part(self, path: Path, frames: list[Frame]) -> None:
        with atomic_write(path) as file:
            np.save(file, np.stack(frames), allow_pickle=False)
            append_checksum(file)
        self.saved += len(frames)


def read_origin(folder: Path) -> Origin:
    path = folder / HEADER
    with path.open("rb") as file:
        text = file.read(MAX_HEADER_BYTES)
    try:
        header = json.loads(text)
        if header["kind"] != "recording":
            raise ValueError("another kind of file")
        summed = "sha256" in header or header["version"] == FORMAT_VERSION
        if summed and header.pop("sha256") != _digest(header):
            raise ValueError("its checksum does not match")
        refuse_newer(header["version"], FORMAT_VERSION, path)
        if header["size"] != SIZE:
            raise ValueError("another preprocessing")
        upgrade_origin(header)
        crop, options = check_origin(header), Options.read(header["options"]).given()
        height, width = map(int, header["frame_shape"])
        return Origin(header["task"], (height, width), crop, options, header["teach_by"])
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is empty, damaged or not a recording's: delete it to use the frames alone"
        ) from error


def _differ(one: Frame, other: Frame, levels: int, share: float) -> bool:
    return one.shape != other.shape or np.mean(np.abs(one - other.astype(int)) > levels) > share


def _digest(header: dict[str, Any]) -> str:
    """Of its values, so that an editor or a copy may change its line ends."""
    return hashlib.sha256(json.dumps(header, sort_keys=True).encode()).hexdigest()


def _write_preview(frame: Frame, path: Path) -> None:
    import pygame

    rgb = frame if frame.ndim == 3 else np.dstack([frame] * 3)
    with atomic_write(path) as file:
        pygame.image.save(pygame.surfarray.make_surface(rgb.swapaxes(0, 1)), file, PREVIEW)
