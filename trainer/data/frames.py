"""Footage from the user's own files: recordings, runs, images, videos and arrays."""

import fnmatch
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from glob import escape
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from natsort import natsorted, ns
from tqdm import tqdm

from dtamer.runtime.encoders.preprocess import preprocess, reduce, sample
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.specs import USUAL_RATE, Crop, Frame, check_crop
from dtamer.runtime.storage import recording
from dtamer.runtime.storage.recording import Origin
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import LOG
from dtamer.runtime.tasks.footage import BrokenVideo, timed_frames
from dtamer.trainer.data.arrays import Unreadable, check_count, npz_members, read_npy, read_npz
from dtamer.trainer.data.collect import Footage, Prepare
from dtamer.trainer.data.images import read_image
from dtamer.trainer.data.streams import find_streams

VIDEOS = {".3gp", ".avi", ".flv", ".h264", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov"}
VIDEOS |= {".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}
NAMED = 6  # of a folder's streams
CUT = 30  # the mean change, in grey levels, past which a file does not follow from the last


class Reading(NamedTuple):
    footage: Footage
    skipped: dict[str, list[str]]  # names of files, by what was wrong with them
    notes: list[str]  # on what could have been read in another way


def read_frames(
    path: Path,
    scratch: Path,
    prepare: Prepare = preprocess,
    crop: Crop | None = None,
    rate: float = USUAL_RATE,
) -> Reading:
    """Read a file, a tree of them, or those of one folder that match a pattern.

    The frames go to a nameless file in `scratch` and are mapped from there, so they need not fit
    in memory.
    """
    matches = [] if path.exists() else _matches(path)
    if not matches and not path.exists():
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
        if matches:
            reader.read_some(path.parent, matches, Origin())
        else:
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
    footage = Footage(np.asarray(frames), np.array(reader.clips, np.int64), *origin)
    return Reading(footage, reader.skipped, list(reader.notes.values()))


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
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self.notes: dict[object, str] = {}  # one for each kind of case
        self._stream = ""  # of the file being read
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
                self._add(read_npy(path, self._noting(path), recorded), (path.parent, clip))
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
        if LOG in names:
            return self._read_run(folder)
        if recording.HEADER in names:
            origin = recording.read_origin(folder)
            names = [name for name in names if name not in (recording.HEADER, recording.PREVIEW)]
        self.read_some(folder, names, origin)

    def _read_run(self, folder: Path) -> None:
        """Each game is a clip, and so is each sitting's rest of one."""
        with Run(folder) as run:
            run.need_frames("pretraining")
            settings, crop = run.settings, run.settings["frames"]["crop"]
            cuts = {game.step for game in run.games()}
            cuts |= {sitting["after_step"] for sitting in run.sittings()}
            clip, self._stream = 0, ""
            for step, kept in enumerate(run.frames()):
                clip += step in cuts
                own = None if self._crop and kept.crop is None else crop and tuple(crop)
                self._origin = Origin(settings["task"], kept.size, own, settings["options"])
                self._add(
                    iter([reduce(kept.frame(), own) if own else kept.frame()]), (folder, clip)
                )

    def read_some(self, folder: Path, names: list[str], origin: Origin) -> None:
        names, found = natsorted(sorted(names), _padded, alg=ns.IGNORECASE), []
        streams = {} if origin.frame_shape else find_streams(names, partial(_change, folder))
        for stream, members in (streams or {"": names}).items():
            before = len(self.clips)
            for name in members:
                self._origin, self._stream = origin, stream
                if name.startswith(".") or name == "__MACOSX":
                    self._skip(folder / name, "hidden")
                else:
                    self.read(folder / name)
            if len(self.clips) > before and len(members) > 1:
                found.append(stream)
        if len(found) > 1:
            self.notes.setdefault(
                tuple(found),
                f"{folder} holds {len(found)} streams, which were read one after another: "
                f"{', '.join(found[:NAMED])}. To learn from one alone, give --frames "
                f"{quote(folder / found[0])}",
            )

    def _noting(self, path: Path) -> Callable[[str], object]:
        return lambda reading: self.notes.setdefault(
            reading,
            f"Took the axes of {path} for {reading}. If they are not, save it as N×H×W×3, or as "
            "N×H×W if it is grey.",
        )

    def _read_archive(self, path: Path) -> None:
        for member in natsorted(npz_members(path)):
            try:
                self._add(read_npz(path, member, self._scratch, self._noting(path)), path)
            except Unreadable as error:
                self._skip(path / member.removesuffix(".npy"), str(error))

    def _add(self, frames: Iterator[Frame], series: object) -> None:
        """A file goes on with the last one's clip if it is of the same series, size and look."""
        for index, frame in enumerate(frames):
            check_count(len(self.clips) + 1)
            origin = self._cropped(frame) if self._crop else self._origin
            prepared = self._prepare(reduce(frame, self._crop))
            key = series, self._stream, frame.shape[:2]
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


def _padded(name: str) -> str:
    """In a name from time.time(), .5 comes after .25."""
    return re.sub(r"(?<=\d{9}\.)\d+", lambda digits: digits[0].ljust(9, "0"), name)


def _change(folder: Path, *names: str) -> float:
    """The mean difference of two images, in grey levels. It is 0 if either is no image."""
    try:
        one, other = (sample(next(read_image(folder / name)), (48, 48)) for name in names)
    except (Unreadable, PermissionError):
        return 0.0
    return float(np.abs(one - other.astype(int)).mean())


def _read_video(path: Path, rate: float) -> Iterator[Frame]:
    """One frame for each step's time, so that things move as fast as they will for the agent."""
    found = False
    try:
        for _, frame in timed_frames(path, rate):
            found = True
            yield frame
    except BrokenVideo as error:
        cause = "the end of a video that is cut short" if found else "cut short or damaged"
        raise Unreadable(cause) from error


def _matches(pattern: Path) -> list[str]:
    """A name with a * in it stands for some of its folder's files, on any system's shell."""
    if "*" not in pattern.name or not pattern.parent.is_dir():
        return []
    glob = "*".join(map(escape, pattern.name.split("*")))
    return fnmatch.filter(os.listdir(pattern.parent), glob)
