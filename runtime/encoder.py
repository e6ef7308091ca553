"""The frozen encoder f(s): a self-describing ONNX file, run by onnxruntime."""

import hashlib
import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError
from dtamer.runtime.preprocess import Crop, Frame, check_frame, preprocess

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

import onnxruntime

Features = NDArray[np.float16]

FORMAT_VERSION = 1
METADATA_KEY = "dtamer"
INPUT, OUTPUT = "frames", "features"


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
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"])
            metadata = self._session.get_modelmeta().custom_metadata_map
            self.info: dict[str, Any] = json.loads(metadata[METADATA_KEY])
        except Exception as error:  # onnxruntime's exceptions share no narrower base
            raise InputError(
                f"{name} is damaged or is not a dtamer encoder: make one with dtamer export"
            ) from error
        if self.info["version"] > FORMAT_VERSION:
            raise InputError(f"{name} was written by a newer dtamer: upgrade dtamer")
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
