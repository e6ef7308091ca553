"""Footage from the user's own files: recordings, runs, images, videos and arrays."""

import fnmatch
import glob
import os
import tempfile
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted
from tqdm import tqdm

from dtamer.runtime.encoders.preprocess import preprocess, reduce
from dtamer.runtime.errors import InputError, quote
from dtamer.runtime.formats.npy import members
from dtamer.runtime.specs import USUAL_RATE, Crop, Frame
from dtamer.runtime.storage import recording
from dtamer.runtime.storage.demonstrations import find_source, reading
from dtamer.runtime.storage.demonstrations.lerobot import INFO
from dtamer.runtime.storage.recording import Origin
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import LOG, SHOWN
from dtamer.runtime.tasks.gym.pictures import side_by_side
from dtamer.trainer.data.arrays import Unreadable, read_array
from dtamer.trainer.data.collect import Footage, Prepare
from dtamer.trainer.data.images import VIDEOS, read_image, read_video
from dtamer.trainer.data.spool import Spool
from dtamer.trainer.data.streams import find_streams, in_order

NAMED = 6  # of a folder's streams
REMEDY = "give --frames a recording, demonstrations, a folder of images, a video, .npy or .npz"
LOOSE = Origin()  # of files that say nothing of their task


class Reading(NamedTuple):
    footage: Footage
    skipped: dict[str, list[str]]  # names of files, by what was wrong with them
    notes: list[str]  # on what could have been read in another way


def read_frames(
    paths: Path | Sequence[Path],
    scratch: Path,
    prepare: Prepare = preprocess,
    crop: Crop | None = None,
    rate: float = USUAL_RATE,
    size: tuple[int, ...] = (),
) -> Reading:
    """Each path is a file, a tree of them, or a pattern for some of one folder's.

    They are kept in a nameless file in `scratch`. A robot's picture's `size` picks among cameras.
    """
    paths = [paths] if isinstance(paths, Path) else paths
    for path in paths:
        if not (path.exists() or _matches(path) or (path.parent / INFO).exists()):
            raise InputError(f"{path} does not exist: {REMEDY}")
    scratch.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile(dir=scratch) as file,
        tqdm(desc="Reading", unit=" frames", disable=None, leave=False) as bar,
    ):
        reader = _Reader(paths, spool := Spool(file, prepare, crop), rate, size, bar)
        for path in paths:
            reader.read_named(path)
        origin, *others = spool.origins
        if others and crop:
            raise InputError("--frames gives frames of several sizes or tasks: --crop needs one")
        # Recordings of one task may differ in pace, and so in their options.
        footage = spool.footage(origin if all(each[:3] == origin[:3] for each in others) else LOOSE)
    return Reading(footage, reader.skipped, list(reader.notes.values()))


class _Reader:
    """Walks trees of files, gives their frames to the spool, and notes what it skipped."""

    def __init__(
        self, tops: Sequence[Path], spool: Spool, rate: float, size: tuple[int, ...], bar: tqdm
    ) -> None:
        self.skipped: dict[str, list[str]] = defaultdict(list)
        self.notes: dict[object, str] = {}  # one for each kind of case
        # Skipped files are named from here, if there is only one place that they can be in.
        self._base = None if tops[1:] else tops[0] if tops[0].is_dir() else tops[0].parent
        self._spool, self._rate, self._size, self._bar = spool, rate, size, bar
        self._folders: set[Path] = set()

    def read_named(self, path: Path) -> None:
        """One that the user gave, which must have frames, unless they have been read already."""
        before, again = len(self._spool.clips), path.resolve() in self._folders
        if not path.exists() and _matches(path):
            self.read_some(path.parent, _matches(path))
        elif not again:
            self.read(path)
        if len(self._spool.clips) == before and not again:
            found = (f" ({names[0]}: {cause})" for cause, names in self.skipped.items())
            raise InputError(f"{path} holds no frames{next(found, '')}: {REMEDY}")

    def read(self, path: Path, origin: Origin = LOOSE, stream: str = "") -> None:
        suffix, recorded = path.suffix.lower(), origin.frame_shape is not None
        try:
            if self._read_demonstrations(path):
                pass
            elif path.is_dir():
                self._read_folder(path)
            elif not path.is_file():
                raise Unreadable("not a file")
            elif not path.stat().st_size:
                raise Unreadable("empty")
            elif suffix == ".npz":
                self._read_archive(path, origin)
            elif suffix in VIDEOS:
                self._add(read_video(path, self._rate), origin, path)
            elif suffix == ".npy":  # a recording's parts are named CLIP-PART
                clip = path.stem.partition("-")[0] if recorded else stream
                frames = read_array(path, None, self._noting(path), recorded)
                self._add(frames, origin, (path.parent, clip))
            else:
                frames = read_image(path, whole=self._spool.crop is not None)
                self._add(frames, origin, (path.parent, stream, "images"))
        except Unreadable as error:
            self._skip(path, str(error))
        except PermissionError:
            self._skip(path, "not readable")

    def read_some(self, folder: Path, names: list[str], origin: Origin = LOOSE) -> None:
        names, found = in_order(names), []
        streams = {} if origin.frame_shape else find_streams(folder, names)
        for stream, group in (streams or {"": names}).items():
            before = len(self._spool.clips)
            for name in group:
                if name.startswith(".") or name == "__MACOSX":
                    self._skip(folder / name, "hidden")
                else:
                    self.read(folder / name, origin, stream)
            if len(self._spool.clips) > before and len(group) > 1:
                found.append(stream)
        self._note_streams(folder, found)

    def _read_demonstrations(self, path: Path) -> bool:
        """Each view's episode is a clip. Return whether it is a source of those, with any."""
        with reading(path):
            if not ((source := find_source(path, self._skip)) and source.cameras):
                return False
            stride = max((source.rate or 0) / self._rate, 1)
            together = source.cameras_for(self._size) if self._size else list(source.cameras)
            apart = path.exists() and not self._size  # unless a size or set/top,wrist picks them
            for view in [[camera] for camera in together] if apart else [together]:
                for episode, samples in groupby(source.read(view), attrgetter("episode")):
                    due = (s for i, s in enumerate(samples) if i // stride > (i - 1) // stride)
                    self._add((side_by_side(s.pictures) for s in due), LOOSE, (path, view, episode))
        if path.is_dir():
            self._note_streams(path, list(source.cameras))
        return True

    def _note_streams(self, folder: Path, found: list[str]) -> None:
        if len(found) > 1:
            self.notes.setdefault(
                tuple(found),
                f"{folder} holds {len(found)} streams, which were read one after another: "
                f"{', '.join(found[:NAMED])}. To learn from one alone, give --frames "
                f"{quote(folder / found[0])}",
            )

    def _read_folder(self, folder: Path) -> None:
        if folder.resolve() in self._folders:
            raise Unreadable("a link to a folder already read")
        self._folders.add(folder.resolve())
        names = os.listdir(folder)
        if LOG in names:
            self._read_run(folder)
            if SHOWN in names:
                self._read_run(folder / SHOWN)
        elif recording.HEADER in names:
            parts = [name for name in names if name not in (recording.HEADER, recording.PREVIEW)]
            self.read_some(folder, parts, recording.read_origin(folder))
        else:
            self.read_some(folder, names)

    def _read_run(self, folder: Path) -> None:
        """Each game is a clip, and so is each sitting's rest of one."""
        with Run(folder) as run:
            run.need_frames("pretraining")
            settings, crop, clip = run.settings, run.settings["frames"]["crop"], 0
            cuts = run.game_starts()
            for step, kept in enumerate(run.frames()):
                clip += step in cuts or kept.missing
                if kept.missing:
                    self._skip(folder / f"step {step + 1}", "damaged, or not kept")
                    continue
                own = None if self._spool.crop and kept.crop is None else crop and tuple(crop)
                origin = Origin(
                    settings["task"], kept.size, own, settings["options"], settings.get("teach_by")
                )
                frame = reduce(kept.frame(), own) if own else kept.frame()
                self._add([frame], origin, (folder, clip))

    def _read_archive(self, path: Path, origin: Origin) -> None:
        if not (names := zipfile.is_zipfile(path) and members(path)):
            raise Unreadable("empty, cut short or damaged")
        for member in natsorted(names):
            try:
                self._add(read_array(path, member, self._noting(path)), origin, path)
            except Unreadable as error:
                self._skip(path / member, str(error))

    def _noting(self, path: Path) -> Callable[[str], object]:
        return lambda reading: self.notes.setdefault(
            reading,
            f"Took the axes of {path} for {reading}. If they are not, save it as N×H×W×3, or as "
            "N×H×W if it is grey.",
        )

    def _add(self, frames: Iterable[Frame], origin: Origin, series: object) -> None:
        for index, frame in enumerate(frames):
            self._spool.add(frame, origin, series, new_file=not index)
            self._bar.update()

    def _skip(self, path: Path, cause: str) -> None:
        self.skipped[cause].append(str(path.relative_to(self._base) if self._base else path))


def _matches(pattern: Path) -> list[str]:
    """A name with a * in it stands for some of its folder's files, on any system's shell."""
    if "*" not in pattern.name or not pattern.parent.is_dir():
        return []
    stars_only = "*".join(map(glob.escape, pattern.name.split("*")))
    return fnmatch.filter(os.listdir(pattern.parent), stars_only)
