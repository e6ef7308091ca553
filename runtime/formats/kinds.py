"""The kinds of file that dtamer stores: telling them apart, and refusing one that is unsound."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import IO

from dtamer.runtime.errors import InputError, raise_unless_damage
from dtamer.runtime.formats.checksum import MISMATCH, is_damaged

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
    """By its first bytes, as its name may be anything. None for a folder, or an unknown kind."""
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


@contextmanager
def reading(file: IO[bytes], name: object, kind: FileKind, remedy: str) -> Iterator[None]:
    """Refuse it if it is empty or fails its checksum. Within this, an error is taken for damage."""
    if not file.seek(0, os.SEEK_END):
        raise InputError(f"{name} is empty: {remedy}")
    if is_damaged(file):
        raise InputError(f"{name} is {MISMATCH}: use another copy, or {remedy}")
    try:
        yield
    except Exception as error:  # zipfile, numpy, onnxruntime and torch share no narrower base
        raise_unless_damage(error, name)
        raise InputError(f"{name} is cut short, damaged or not {kind}: {remedy}") from error


def refuse_newer(version: int, newest: int, name: object) -> None:
    if version > newest:
        raise InputError(f"{name} was written by a newer dtamer: upgrade dtamer")
