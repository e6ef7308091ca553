"""Which kind of file a path is, by its first bytes, as its name may be anything."""

import os
from enum import StrEnum
from pathlib import Path

from dtamer.runtime.errors import InputError

POLICY_PRODUCER = "dtamer policy"  # ONNX's second field


class FileKind(StrEnum):
    AGENT = "an agent file"
    CHECKPOINT = "a checkpoint"
    ENCODER = "an encoder"
    POLICY = "an exported policy"
    LOG = "a run's log"
    ARRAY = "a numpy array"
    ZIP = "a zip archive"


def kind_of(path: str | os.PathLike[str]) -> FileKind | None:
    """None for a folder, and for a file of no kind that dtamer knows."""
    if not Path(path).is_file():
        return None
    with open(path, "rb") as file:
        start = file.read(400)
    if start.startswith(b"PK\3\4"):  # which the name of its first member follows
        if b"/data.pkl" in start:
            return FileKind.CHECKPOINT
        return FileKind.AGENT if start.startswith(b"header.npy", 30) else FileKind.ZIP
    if start.startswith(b"\x08") and POLICY_PRODUCER.encode() in start[:40]:
        return FileKind.POLICY
    starts = {
        b"\x08": FileKind.ENCODER,  # ONNX's first field
        b"SQLite format 3": FileKind.LOG,
        b"\x93NUMPY": FileKind.ARRAY,
    }
    return next((kind for magic, kind in starts.items() if start.startswith(magic)), None)


def refuse_other_kind(path: str | os.PathLike[str], wanted: FileKind, remedy: str) -> None:
    """So that a sound file of another kind is not called damaged."""
    found = kind_of(path)
    zipped = found == FileKind.ZIP and wanted in (FileKind.AGENT, FileKind.CHECKPOINT)
    if found not in (None, wanted) and not zipped:
        raise InputError(f"{path} is {found}, not {wanted}: {remedy}")
