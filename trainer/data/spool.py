"""Frames from many files, joined into footage that need not fit in memory."""

from typing import IO

import numpy as np

from dtamer.runtime.encoders.preprocess import reduce
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Crop, Frame, check_crop
from dtamer.runtime.storage.recording import Origin
from dtamer.trainer.data.arrays import check_count
from dtamer.trainer.data.collect import Footage, Prepare

CUT = 30  # the mean change, in grey levels, past which a file does not follow from the last


class Spool:
    """Writes prepared frames to a file, and notes each one's clip and where they came from."""

    def __init__(self, file: IO[bytes], prepare: Prepare, crop: Crop | None) -> None:
        self._file, self._prepare, self.crop = file, prepare, crop
        self.clips: list[int] = []
        self.origins: list[Origin] = []
        self._series: object = None
        self._last: Frame = np.zeros(0, np.uint8)

    def add(self, frame: Frame, origin: Origin, series: object, new_file: bool) -> None:
        """A file goes on with the last one's clip if it is of the same series, size and look."""
        check_count(len(self.clips) + 1)
        if crop := None if self.crop == origin.crop else self.crop:  # it may have been already
            origin = _cropped(origin, crop, (frame.shape[0], frame.shape[1]))
        if origin not in self.origins:
            self.origins.append(origin)
        prepared, series = self._prepare(reduce(frame, crop)), (series, frame.shape[:2])
        cut = series != self._series or (
            new_file and np.abs(prepared - self._last.astype(int)).mean() > CUT
        )
        self.clips.append(self.clips[-1] + bool(cut) if self.clips else 0)
        self._series, self._last = series, prepared
        self._file.write(prepared.tobytes())

    def footage(self, origin: Origin) -> Footage:
        """Its frames are mapped from the file, and stay after that is closed."""
        self._file.flush()
        frames = np.memmap(self._file, np.uint8, "r", shape=(len(self.clips), *self._last.shape))
        return Footage(np.asarray(frames), np.array(self.clips, np.int64), *origin)


def _cropped(origin: Origin, crop: Crop, shape: tuple[int, int]) -> Origin:
    """A crop is in the pixels of the camera, which a recording may no longer have."""
    if origin.crop or origin.frame_shape not in (None, shape):
        raise InputError("a recording is cropped as it is made: give --crop to dtamer record")
    return origin._replace(frame_shape=shape, crop=check_crop(crop, shape))
