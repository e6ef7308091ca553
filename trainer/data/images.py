"""Image and video files, as people have them, to frames."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pi_heif import register_heif_opener
from PIL import Image, ImageOps, ImageSequence

from dtamer.runtime.specs import Frame
from dtamer.runtime.tasks.footage import BrokenVideo, timed_frames
from dtamer.trainer.data.arrays import Unreadable, to_frame

register_heif_opener()  # what an iPhone takes

# Found by content, whatever the name. Not all of Pillow's: for EPS it would run Ghostscript.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "HEIF", "AVIF")
SEQUENCES = ("GIF", "TIFF")  # further pictures in the others are previews and depth maps
DRAFT_SIZE = (640, 480)  # a larger JPEG is decoded at a fraction of its size, much faster
VIDEOS = {".3gp", ".avi", ".flv", ".h264", ".m2ts", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov"}
VIDEOS |= {".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv"}


def read_image(path: Path, whole: bool = False) -> Iterator[Frame]:
    """Unless `whole`, a large picture may come smaller."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of odd EXIF, and of large pictures
            image = Image.open(path, formats=FORMATS)
        with image:
            image.draft(None, image.size if whole else DRAFT_SIZE)
            for page in ImageSequence.Iterator(image) if image.format in SEQUENCES else [image]:
                yield _upright_frame(page)
    except Image.UnidentifiedImageError as error:
        raise Unreadable("not an image, video or array") from error
    except Image.DecompressionBombError as error:
        raise Unreadable("over 178 million pixels") from error
    except PermissionError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise Unreadable("cut short or damaged") from error


def read_video(path: Path, rate: float) -> Iterator[Frame]:
    """One frame for each step's time, so that things move as fast as they will for the agent."""
    cause = "cut short or damaged"
    try:
        for _, frame in timed_frames(path, rate):
            cause = "the end of a video that is cut short"
            yield frame
    except BrokenVideo as error:
        raise Unreadable(cause) from error


def _upright_frame(image: Image.Image) -> Frame:
    with warnings.catch_warnings(action="ignore"):
        image = ImageOps.exif_transpose(image)
    if image.mode == "F":
        return to_frame(np.asarray(image), None)
    if image.mode.startswith("I"):  # 16-bit grey, which Pillow's own conversion turns white
        return to_frame(np.asarray(image), 65535)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return to_frame(np.asarray(image.convert(mode)), 255)
