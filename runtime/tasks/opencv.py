"""Cameras and streams, through OpenCV."""

import os

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.specs import Frame


class Capture:
    """`source` is a camera's number, a device or a stream's URL."""

    def __init__(self, source: int | str) -> None:
        if any("\ud800" <= char <= "\udfff" for char in str(source)):  # it would crash
            raise InputError(
                f"OpenCV cannot take the name {source!a}, which is not UTF-8: rename it"
            )
        # OpenCV and its FFmpeg print lines of their own about what dtamer reports in one.
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self._cv2 = cv2 = require("cv2", "camera")
        self._capture = cv2.VideoCapture(source)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones film sideways, and say so
        self.opened: bool = self._capture.isOpened()

    def read(self) -> Frame | None:
        """The next frame as RGB, or None at the end or after a failure."""
        success, frame = self._capture.read()
        return self._cv2.cvtColor(frame, self._cv2.COLOR_BGR2RGB) if success else None

    def close(self) -> None:
        self._capture.release()
