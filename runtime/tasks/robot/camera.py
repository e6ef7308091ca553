"""The newest frame of a camera, and how old it is."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.errors import InputError, require
from dtamer.runtime.service import wait_for
from dtamer.runtime.specs import USUAL_RATE, Frame, check_frame
from dtamer.runtime.tasks.footage import BrokenVideo, timed_frames

Reading = Frame | tuple[Frame, float] | None  # a frame may come with its source's time stamp
Source = int | str | os.PathLike[str] | Callable[[], Reading]

FIRST_FRAME_SECONDS = 10.0
CALL_SECONDS = 1 / 60  # the least between calls of a callable, or tries of a failing camera
REOPEN_SECONDS, STREAM_TIMEOUT_MS = 0.25, 4000


class VideoEnded(InputError):
    """A video file that stood in for the camera has been played through."""


class Shot(NamedTuple):
    frame: Frame
    taken: float  # by time.perf_counter


class Camera:
    """Reads in a thread and keeps only the newest frame, as a driver queues seconds of old ones.

    A frame is new if its stamp or its pixels are. A dead camera repeats both.
    """

    def __init__(self, source: Source) -> None:
        self._shot: Shot | None = None
        self._stamp: float | None = None
        self._error: Exception | None = None
        self._ready, self._closed = threading.Event(), threading.Event()
        self._capture: Capture | None = None
        if callable(source):
            self._read, self._pace = source, CALL_SECONDS
        elif not isinstance(source, int | str | os.PathLike):
            raise InputError(
                f"the camera is a {type(source).__name__}: give an OpenCV source or a callable, "
                "such as 0 or a function that returns an RGB frame"
            )
        elif not isinstance(source, int) and os.path.isfile(source):
            self._read, self._pace = self._play(Path(source)).__next__, 0.0
        else:
            self._capture = Capture(source if isinstance(source, int) else os.fspath(source))
            self._read, self._pace = self._capture.read, 0.0
        self._thread = threading.Thread(target=self._work, name="dtamer-camera", daemon=True)
        self._thread.start()

    def newest(self) -> Shot:
        """This waits for the first frame only, and raises whatever the camera has raised."""
        if not self._ready.is_set():
            wait_for(self._await_first)
        if self._error is not None:
            raise self._error
        assert self._shot is not None
        return self._shot

    def close(self) -> None:
        self._closed.set()
        self._thread.join(1.0)  # an unplugged camera may never return

    def _await_first(self) -> None:
        if not self._ready.wait(FIRST_FRAME_SECONDS):
            raise InputError(
                f"the camera gave no frame in {FIRST_FRAME_SECONDS:g} s: check its cable, "
                "and that no other program is using it"
            )

    def _work(self) -> None:
        try:
            wait = 0.0
            while not self._closed.wait(wait):
                began, frame = time.perf_counter(), self._read()
                if frame is not None:
                    stamped = isinstance(frame, tuple) and len(frame) == 2
                    self._keep(*(frame if stamped else (frame, None)))
                pace = CALL_SECONDS if frame is None else self._pace
                wait = max(0.0, began + pace - time.perf_counter())
        except Exception as error:  # it is the user's code, and the loop must hear of it
            self._error = error
        finally:
            self._ready.set()
            if self._capture is not None:
                self._capture.close()

    def _play(self, video: Path) -> Iterator[Reading]:
        """Each frame when its time has come."""
        start = None
        with suppress(BrokenVideo):
            for t, frame in timed_frames(video):
                start = time.perf_counter() if start is None else start
                self._closed.wait(max(0.0, start + t - time.perf_counter()))
                yield frame, t
        if start is None:
            raise InputError(f"{video} is cut short, damaged or not a video: give another camera")
        self._closed.wait(1 / USUAL_RATE)  # for the last frame to be seen
        raise VideoEnded(f"the video {video} has ended: give a live camera")

    def _keep(self, frame: Frame, stamp: float | None) -> None:
        check_frame(frame)
        last, self._stamp = self._stamp, stamp
        if self._shot is None or stamp != last or not np.array_equal(frame, self._shot.frame):
            self._shot = Shot(frame.copy(), time.perf_counter())  # a driver may reuse its buffer
            self._ready.set()


class Capture:
    """A camera's number, a device or a stream's URL, through OpenCV."""

    def __init__(self, source: int | str) -> None:
        if any("\ud800" <= char <= "\udfff" for char in str(source)):  # it would crash
            raise InputError(
                f"OpenCV cannot take the name {source!a}, which is not UTF-8: rename it"
            )
        # OpenCV and its FFmpeg print lines of their own about what dtamer reports in one.
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        self._cv2 = require("cv2", "camera")
        self._source = int(source) if str(source).isdecimal() else source
        wait_for(self._open_first)

    def read(self) -> Reading:
        """The next frame as RGB. After a failure it is opened again, as OpenCV never does so."""
        cv2, (success, frame) = self._cv2, self._capture.read()
        if success:
            return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), self._capture.get(cv2.CAP_PROP_POS_MSEC)
        self.close()
        time.sleep(REOPEN_SECONDS)
        self._open()
        return None

    def close(self) -> None:
        self._capture.release()

    def _open_first(self) -> None:
        if not self._open():
            raise InputError(
                f"OpenCV cannot open the camera {self._source}: give its number (usually 0), a "
                "device, a stream's URL or a video file; a Pi's ribbon camera needs picamera2 "
                "(docs/robots.md)"
            )

    def _open(self) -> bool:
        """Only streams take a timeout. Without one, a silent link holds a read for 30 s."""
        cv2, limit = self._cv2, STREAM_TIMEOUT_MS
        limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, limit, cv2.CAP_PROP_READ_TIMEOUT_MSEC, limit]
        limits *= "://" in str(self._source)
        self._capture: Any = cv2.VideoCapture(self._source, cv2.CAP_ANY, limits)
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones film sideways, and say so
        return bool(self._capture.isOpened())
