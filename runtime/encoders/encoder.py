"""The frozen encoder f(s): a self-describing ONNX file, run by onnxruntime."""

import hashlib
import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.encoders.preprocess import (
    GREY,
    MAX_SIDE,
    SIZE,
    STACK,
    Crop,
    Frame,
    check_frame,
    preprocess,
)
from dtamer.runtime.errors import InputError

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

import onnxruntime

Features = NDArray[np.float16]

FORMAT_VERSION = 1
METADATA_KEY = "dtamer"
INPUT, OUTPUT = "frames", "features"
MAX_BYTES = 32 * 10**6
MAX_FEATURES = 1024
_EXTERNAL_DATA = b"\n\x08location\x12"  # how ONNX writes the name of another file to read


def packaged_encoders() -> list[str]:
    names = (entry.name for entry in files("dtamer.models").iterdir())
    return sorted(name.removesuffix(".onnx") for name in names if name.endswith(".onnx"))


class Encoder:
    """Maps a stack of grey frames to standardised features.

    `info` is the file's metadata: version, task, frame_shape, crop, size, grey, stack, features,
    arch, and `made`, which says how it was trained.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name = data, name
        if not data:
            raise InputError(f"{name} is empty: make an encoder with dtamer export")
        _check_size(len(data), name)
        if _EXTERNAL_DATA in data:
            raise InputError(
                f"{name} keeps its weights in another file: make an encoder with dtamer export"
            )
        try:
            self._session = _open_session(data)
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.info: dict[str, Any] = json.loads(metadata[METADATA_KEY])
            if self.info["version"] > FORMAT_VERSION:
                raise InputError(f"{name} was written by a newer dtamer: upgrade dtamer")
            self._check()
        except InputError:
            raise
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise InputError(
                f"{name} is cut short, damaged or not an encoder: make one with dtamer export"
            ) from error
        self.crop: Crop | None = self.info["crop"] and tuple(self.info["crop"])

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> "Encoder":
        """Load a packaged encoder by name, or a file by path."""
        name = os.fspath(source)
        if name in packaged_encoders():
            return cls(files("dtamer.models").joinpath(f"{name}.onnx").read_bytes(), name)
        if not Path(name).is_file():
            raise InputError(
                f"there is no encoder {name!r}: give an .onnx file from dtamer export, "
                f"or one of {', '.join(packaged_encoders())}"
            )
        _check_size(Path(name).stat().st_size, name)
        return cls(Path(name).read_bytes(), name)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    def prepare(self, frame: Frame) -> Frame:
        """Check and preprocess one frame. A crop is in pixels, so it fixes the frame's size."""
        check_frame(frame)
        if self.crop and list(frame.shape[:2]) != self.info["frame_shape"]:
            height, width = self.info["frame_shape"]
            raise InputError(
                f"the frame has shape {frame.shape}, but encoder {self.name} takes "
                f"{height}×{width}: pass whole frames of {self.info['task']}, or another encoder"
            )
        return preprocess(frame, self.crop)

    def encode(self, stacks: Frame) -> NDArray[np.float32]:
        """N×2×160×160 prepared frames, the older first, to N×100 features."""
        return self._session.run([OUTPUT], {INPUT: stacks})[0]

    def bind(self) -> "BoundEncoder":
        return BoundEncoder(self._session, self.info["features"])

    def _check(self) -> None:
        """Raise unless the metadata describes our preprocessing and the network's real output."""
        info = self.info
        if (info["size"], info["stack"], info["grey"]) != (SIZE, STACK, GREY):
            raise ValueError("another preprocessing")
        if not isinstance(info["task"], str | None):
            raise ValueError("a task that is not a name")
        if info["crop"] is not None:
            (top, bottom, left, right), (height, width) = info["crop"], info["frame_shape"]
            if any(type(side) is not int for side in (top, bottom, left, right, height, width)):
                raise ValueError("a crop that is not in pixels")
            if not (0 <= top < bottom <= height <= MAX_SIDE and 0 <= left < right <= width):
                raise ValueError("a crop outside the frame")
        if type(info["features"]) is not int or not 1 <= info["features"] <= MAX_FEATURES:
            raise ValueError("too few or too many features")
        features = self.encode(np.zeros((1, STACK, SIZE, SIZE), np.uint8))
        if features.shape != (1, info["features"]) or features.dtype != np.float32:
            raise ValueError("an output of another shape or type")
        if not np.isfinite(features).all():
            raise ValueError("an output that is not finite")


class BoundEncoder:
    """`encode` for one stack at a time, on fixed buffers, which spares onnxruntime its set-up."""

    def __init__(self, session: onnxruntime.InferenceSession, features: int) -> None:
        self.stack = np.zeros((STACK, SIZE, SIZE), np.uint8)
        self._features = np.zeros(features, np.float32)
        self._session, self._binding = session, session.io_binding()
        share = onnxruntime.OrtValue.ortvalue_from_numpy
        self._binding.bind_ortvalue_input(INPUT, share(self.stack[None]))
        self._binding.bind_ortvalue_output(OUTPUT, share(self._features[None]))

    def encode(self, older: Frame, newer: Frame) -> NDArray[np.float32]:
        """The next call overwrites the result, and `stack`."""
        self.stack[0], self.stack[1] = older, newer
        self._session.run_with_iobinding(self._binding)
        return self._features


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{name} is larger than an encoder can be ({MAX_BYTES // 10**6} MB): "
            "make one with dtamer export"
        )


def _open_session(data: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.load_model_format", "ONNX")
    # However a file spells a reference to another, there is then no folder to find it in.
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", os.devnull
    )
    return onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=0)
