"""The frozen encoder f(s): a self-describing ONNX file, run by onnxruntime.

Version 1 takes the last two frames, 160×160 and grey. Version 2 takes one frame in colour, at a
size of its own, and a memory that it gave with the frame before. That memory begins with those of
these that the metadata names, in this order:

- `kinds`: for each of so many keypoints, its presence, y and x.
- `novelty`: how unlike the training frames the recent ones are. Above 1, it is lost.
- `attention`: for [rows, columns] parts of the cropped frame, what each adds to the scene's
  summary, from 0 to 1.
"""

import hashlib
import io
import json
import os
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.encoders.preprocess import GREY, SIZE, STACK, preprocess, sample
from dtamer.runtime.errors import InputError, quote, without_secrets
from dtamer.runtime.formats.checksum import replace_in
from dtamer.runtime.formats.kinds import FileKind, kind_of, reading, refuse_newer, refuse_other_kind
from dtamer.runtime.specs import Crop, Frame, check_crop, check_frame, check_way

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read when onnxruntime is imported

import onnxruntime

Features = NDArray[np.float16]

FORMAT_VERSION, GREY_VERSION = 2, 1
METADATA_KEY = "dtamer"
INPUT, OUTPUT = "frames", "features"
MEMORY, NEXT_MEMORY = "memory", "next_memory"
VECTOR = "vector"  # the name for no encoder at all
MAX_BYTES = 32 * 10**6
MAX_FEATURES = 1024
MAX_MEMORY = 2**16  # numbers
MAX_FEATURE = 1000.0  # standard deviations; keeps a frame unlike any in training within float16
NOVEL = 1.0  # a novelty above this means lost
REMEDY = "make one with dtamer export"
_EXTERNAL_DATA = b"\n\x08location\x12"  # how ONNX writes the name of another file to read


def packaged_encoders() -> list[str]:
    names = (entry.name for entry in files("dtamer.models").iterdir())
    return sorted(name.removesuffix(".onnx") for name in names if name.endswith(".onnx"))


class Encoder:
    """Maps frames to standardised features.

    `info` is the file's metadata: version, task, frame_shape, crop, size, features, arch, and
    `made`, which says how it was trained. Version 1 adds grey and stack, and version 2 memory.
    `options` says how the task was opened, and `teach_by` is its way of teaching.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self.name = data, name
        self.sha256_as_read = self.sha256  # which changes if a password is taken out
        _check_size(len(data), name)
        with reading(io.BytesIO(data), name, FileKind.ENCODER, REMEDY):
            if _EXTERNAL_DATA in data:
                raise InputError(f"{name} keeps its weights in another file: {REMEDY}")
            self._session = open_session(data)
            metadata = self._session.get_modelmeta().custom_metadata_map
            if METADATA_KEY not in metadata:
                raise InputError(f"{name} is ONNX, but not an encoder: {REMEDY}")
            self.info: dict[str, Any] = json.loads(metadata[METADATA_KEY])
            if self.info.get("kind") == "policy":
                raise InputError(
                    f"{name} is an exported policy, not an encoder: give it to dtamer run, "
                    "and teach with the encoder that its agent had"
                )
            refuse_newer(self.info["version"], FORMAT_VERSION, name)
            self.grey: bool = self.info["version"] == GREY_VERSION
            self.crop = check_origin(self.info)
            self._try_out()
            self._hide_secrets(metadata[METADATA_KEY].encode())

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> "Encoder":
        """Load a packaged encoder by name, or a file by path."""
        name = os.fspath(source)
        if name in packaged_encoders():
            return cls(files("dtamer.models").joinpath(f"{name}.onnx").read_bytes(), name)
        if not Path(name).is_file():
            raise InputError(
                f"there is no encoder {name!r}: give an .onnx file from dtamer export, "
                f"or one of {', '.join([*packaged_encoders(), VECTOR])}"
            )
        remedy = "give an .onnx file from dtamer export"
        if kind_of(name) == FileKind.CHECKPOINT:
            remedy = f"run dtamer export {quote(name)}, and give the file that it writes"
        refuse_other_kind(name, FileKind.ENCODER, remedy)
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
        if self.grey:
            return preprocess(frame, self.crop)
        return sample(frame, tuple(self.info["size"]), self.crop)

    def bind(self) -> "Stream":
        return Stream(self, self._session)

    def _hide_secrets(self, entry: bytes) -> None:
        """An earlier release kept passwords. Text of the same length leaves the file valid."""
        if (info := without_secrets(self.info)) != self.info:
            text = json.dumps(info, separators=(",", ":")).encode().ljust(len(entry))
            if len(text) == len(entry):
                self.data = replace_in(self.data, entry, text)
            self.info = info

    def _try_out(self) -> None:
        """Raise unless the metadata describes our preprocessing and the network's real output.

        onnxruntime refuses to fill a stream's buffers with another shape or type.
        """
        info = self.info
        if self.grey and (info["size"], info["stack"], info["grey"]) != (SIZE, STACK, GREY):
            raise ValueError("another preprocessing")
        if not self.grey and not all(1 <= side <= SIZE for side in info["size"]):
            raise ValueError("a size out of range")
        if not (1 <= info["features"] <= MAX_FEATURES and 1 <= info.get("memory", 1) <= MAX_MEMORY):
            raise ValueError("too few or too many features, or numbers of memory")
        if not np.isfinite(self.bind().run()).all():
            raise ValueError("an output that is not finite")


class Stream:
    """Encodes one frame after another, on fixed buffers, which spares onnxruntime its set-up.

    `previous` is what is kept from frame to frame: the last grey frame, or the encoder's memory.
    It is None at the start of a game. `pixels` is the last input, until the next overwrites it.
    """

    def __init__(self, encoder: Encoder, session: onnxruntime.InferenceSession) -> None:
        self._encoder, self._session, self._binding = encoder, session, session.io_binding()
        info, share = encoder.info, onnxruntime.OrtValue.ortvalue_from_numpy
        self.previous: NDArray[Any] | None = None
        self.pixels = np.zeros(
            (STACK, SIZE, SIZE) if encoder.grey else (*info["size"], 3), np.uint8
        )
        self._features = np.zeros(info["features"], np.float32)
        self._binding.bind_ortvalue_input(INPUT, share(self.pixels[None]))
        self._binding.bind_ortvalue_output(OUTPUT, share(self._features[None]))
        size = 0 if encoder.grey else info["memory"]
        self._memory, self._next_memory = np.zeros((2, size), np.float32)
        parts = split_memory(self._next_memory, {} if encoder.grey else info)
        self._places, self._novelty, self._attention = parts
        if not encoder.grey:
            self._binding.bind_ortvalue_input(MEMORY, share(self._memory[None]))
            self._binding.bind_ortvalue_output(NEXT_MEMORY, share(self._next_memory[None]))

    def encode(self, frame: Frame) -> Features:
        """Learners get exactly what the run log keeps, float16, so that a replay is exact."""
        prepared, previous, grey = self._encoder.prepare(frame), self.previous, self._encoder.grey
        if grey:
            self.pixels[0], self.pixels[1] = prepared if previous is None else previous, prepared
        else:
            self.pixels[:], self._memory[:] = prepared, 0 if previous is None else previous
            if previous is None and self.lost:  # or each new game would let a lost robot creep on
                self._memory[self._places.size] = self._novelty[0]
        features = self.run()
        if not np.vdot(features, features) < MAX_FEATURE**2:  # one quick test for both troubles
            if not np.isfinite(features).all():
                name = self._encoder.name
                raise InputError(f"encoder {name} gives NaN or infinity: export it again")
            features = features.clip(-MAX_FEATURE, MAX_FEATURE)
        self.previous = prepared if grey else self._next_memory.copy()
        return features.astype(np.float16)

    def run(self) -> NDArray[np.float32]:
        """The network, on what its buffers hold."""
        self._session.run_with_iobinding(self._binding)
        return self._features

    @property
    def lost(self) -> bool:
        """Whether the frames up to the last were unlike those that the encoder was trained on."""
        return bool(self._novelty.size and self._novelty[0] > NOVEL)

    def places(self) -> NDArray[np.float32]:
        """Each kind's presence, y and x in the last frame, until the next overwrites them."""
        return self._places

    def attention(self) -> NDArray[np.float32]:
        """The same for the attention map, which is empty if the encoder has none."""
        return self._attention

    def restore(self, previous: NDArray[Any]) -> None:
        like = self.pixels[0] if self._encoder.grey else self._memory
        self.previous = previous.astype(like.dtype, casting="no").reshape(like.shape)


def check_origin(info: dict[str, Any]) -> Crop | None:
    """Check what an encoder or a recording says of its frames, and return the crop."""
    if not (isinstance(info["task"], str | None) and isinstance(info.get("options", {}), dict)):
        raise ValueError("a task that is not a name, or options that are not a table")
    try:
        check_way(info.get("teach_by"))
        return None if info["crop"] is None else check_crop(info["crop"], info["frame_shape"])
    except InputError as error:  # whose remedy is for one who typed it
        raise ValueError(error) from error


def split_memory(memory: NDArray[Any], info: dict[str, Any]) -> list[NDArray[Any]]:
    """Views of its places, novelty and attention. One that the encoder lacks is empty."""
    kinds, novelty = info.get("kinds", 0), info.get("novelty", False)
    rows, columns = info.get("attention") or (0, 0)
    if type(novelty) is not bool or not all(
        type(n) is int and n >= 0 for n in (kinds, rows, columns)
    ):
        raise ValueError("parts of the memory that are not counts")
    ends = np.cumsum([3 * kinds, novelty, rows * columns])
    if ends[-1] > len(memory):
        raise ValueError("more parts than its memory has room for")
    places, score, attention, _ = np.split(memory, ends)
    return [places.reshape(kinds, 3), score, attention.reshape(rows, columns)]


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        most = MAX_BYTES // 10**6
        raise InputError(f"{name} is larger than an encoder can be ({most} MB): {REMEDY}")


def open_session(data: bytes) -> onnxruntime.InferenceSession:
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
