"""Footage from the user's own files: recordings, images, videos and arrays."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import IO

import numpy as np
from natsort import natsorted, ns
from tqdm import tqdm

from dtamer.runtime.encoders.preprocess import preprocess, reduce
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import USUAL_RATE, Crop, Frame, check_crop
from dtamer.runtime.storage import recording
from dtamer.runtime.storage.recording import Origin
from dtamer.runtime.tasks.opencv import Capture, can_name
from dtamer.trainer.data.arrays import Unreadable, check_count, npz_members, read_npy, read_npz
from dtamer.trainer.data.collect import Footage, Prepare
from dtamer.trainer.data.images import read_image

COUNTED_VIDEOS = (".3gp", ".avi", ".m4v", ".mov", ".mp4")  # these say how many frames they hold
VIDEOS = {*COUNTED_VIDEOS, ".flv", ".h264", ".m2ts", ".mjpeg", ".mjpg", ".mkv", ".mpeg", ".mpg"}
VIDEOS |= {".mts", ".ogv", ".ts", ".webm", ".wmv"}
CUT = 30  # the mean change, in grey levels, past which a file does not follow from the last

Skipped = dict[str, list[str]]  # names of files, by what was wrong with them


def read_frames(
    path: Path,
    scratch: Path,
    prepare: Prepare = preprocess,
    crop: Crop | None = None,
    rate: float = USUAL_RATE,
) -> tuple[Footage, Skipped]:
    """Read a file or a tree of them.

    The frames go to a nameless file in `scratch` and are mapped from there, so they need not fit
    in memory.
    """
    if not path.exists():
        raise InputError(
            f"{path} does not exist: give --frames a recording, a folder of images, a video, "
            "or an .npy or .npz file"
        )
    scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile(dir=scratch) as spool,
        tqdm(desc="Reading", unit=" frames", disable=None, leave=False) as bar,
    ):
        reader = _Reader(path, spool, scratch, bar, prepare, crop, rate)
        reader.read(path)
        if not reader.clips:
            found = (f" ({names[0]}: {cause})" for cause, names in reader.skipped.items())
            raise InputError(
                f"{path} holds no frames{next(found, '')}: give --frames a recording, "
                "a folder of images, a video, or an .npy or .npz file"
            )
        spool.flush()
        frames = np.memmap(spool, np.uint8, "r", shape=(len(reader.clips), *reader.shape))
    origin, *others = reader.origins
    if others and crop:
        raise InputError(f"{path} holds frames of several sizes or tasks: --crop needs one")
    if others:  # recordings of one task may differ in pace, and so in their options
        origin = origin if all(other[:3] == origin[:3] for other in others) else Origin()
    return Footage(np.asarray(frames), np.array(reader.clips, np.int64), *origin), reader.skipped


class _Reader:
    def __init__(
        self,
        top: Path,
        spool: IO[bytes],
        scratch: Path,
        bar: tqdm,
        prepare: Prepare,
        crop: Crop | None,
        rate: float,
    ) -> None:
        self.clips: list[int] = []
        self.origins: list[Origin] = []
        self.shape: tuple[int, ...] = ()  # of a prepared frame
        self._prepare, self._crop, self._rate = prepare, crop, rate
        self.skipped: Skipped = defaultdict(list)
        self._base = top if top.is_dir() else top.parent
        self._spool, self._scratch, self._bar = spool, scratch, bar
        self._folders: set[Path] = set()
        self._origin = Origin()  # of the files being read
        self._last: tuple[object, Frame] | None = None  # a frame, after its series and its size

    def read(self, path: Path) -> None:
        suffix = path.suffix.lower()
        try:
            if path.is_dir():
                self._read_folder(path)
            elif not path.is_file():
                raise Unreadable("not a file")
            elif not path.stat().st_size:
                raise Unreadable("empty")
            elif suffix == ".npz":
                self._read_archive(path)
            elif suffix in VIDEOS:
                self._add(_read_video(path, self._rate), path)
            elif suffix == ".npy":  # a recording's parts are named CLIP-PART
                recorded = self._origin.frame_shape is not None
                clip = path.stem.partition("-")[0] if recorded else None
                self._add(read_npy(path, recorded), (path.parent, clip))
            else:
                self._add(read_image(path, whole=self._crop is not None), path.parent)
        except Unreadable as error:
            self._skip(path, str(error))
        except PermissionError:
            self._skip(path, "not readable")

    def _read_folder(self, folder: Path) -> None:
        if folder.resolve() in self._folders:
            raise Unreadable("a link to a folder already read")
        self._folders.add(folder.resolve())
        names, origin = os.listdir(folder), Origin()
        if recording.HEADER in names:
            origin = recording.read_origin(folder)
            names = [name for name in names if name not in (recording.HEADER, recording.PREVIEW)]
        for name in natsorted(sorted(names), alg=ns.IGNORECASE):
            self._origin = origin
            if name.startswith(".") or name == "__MACOSX":
                self._skip(folder / name, "hidden")
            else:
                self.read(folder / name)

    def _read_archive(self, path: Path) -> None:
        for member in natsorted(npz_members(path)):
            try:
                self._add(read_npz(path, member, self._scratch), path)
            except Unreadable as error:
                self._skip(path / member.removesuffix(".npy"), str(error))

    def _add(self, frames: Iterator[Frame], series: object) -> None:
        """A file goes on with the last one's clip if it is of the same series, size and look."""
        for index, frame in enumerate(frames):
            check_count(len(self.clips) + 1)
            origin = self._cropped(frame) if self._crop else self._origin
            prepared, key = self._prepare(reduce(frame, self._crop)), (series, frame.shape[:2])
            if self._last is None:
                self.clips.append(0)
            else:
                last_key, last = self._last
                cut = key != last_key or (
                    not index and np.abs(prepared - last.astype(int)).mean() > CUT
                )
                self.clips.append(self.clips[-1] + bool(cut))
            self._last, self.shape = (key, prepared), prepared.shape
            self._spool.write(prepared.tobytes())
            if origin not in self.origins:
                self.origins.append(origin)
            self._bar.update()

    def _cropped(self, frame: Frame) -> Origin:
        """A crop is in the pixels of the camera, which a recording may no longer have."""
        origin, shape = self._origin, (frame.shape[0], frame.shape[1])
        if origin.crop or origin.frame_shape not in (None, shape):
            raise InputError("a recording is cropped as it is made: give --crop to dtamer record")
        assert self._crop is not None
        return origin._replace(frame_shape=shape, crop=check_crop(self._crop, shape))

    def _skip(self, path: Path, cause: str) -> None:
        self.skipped[cause].append(str(path.relative_to(self._base)))


def _read_video(path: Path, rate: float) -> Iterator[Frame]:
    """One frame for each step's time, so that things move as fast as they will for the agent."""
    if not can_name(str(path.absolute())):
        raise Unreadable("a video whose path is not UTF-8")
    with closing(Capture(str(path.absolute()))) as capture:
        steps = 0
        for index in count():
            if (frame := capture.read()) is None:
                break
            if index / capture.rate >= steps / rate - 1e-6:
                steps += 1
                yield frame
    if not steps:
        raise Unreadable("cut short or damaged")
    if path.suffix.lower() in COUNTED_VIDEOS and index < 0.9 * capture.length:
        raise Unreadable("the end of a video that is cut short")
