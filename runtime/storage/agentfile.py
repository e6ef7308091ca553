"""The agent file: a numpy .npz archive of a JSON header, the encoder and the learner's arrays."""

import json
import math
import os
import struct
import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from dtamer.runtime.agent.snapshot import FORMAT_VERSION, Snapshot
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.storage.files import atomic_write

MAX_BYTES = 200 * 10**6  # packed or unpacked
MAX_HEADER_BYTES = 10**6
MAX_ARRAYS = 1000
MAX_EMPTY_SIDE = 10**6  # an empty array takes no bytes, but its rows still take time
_ZIP_END = struct.Struct("<4s16x4s8xI6x")


def save_snapshot(snapshot: Snapshot, path: str | os.PathLike[str]) -> None:
    header = json.dumps({"kind": "agent", "version": FORMAT_VERSION} | snapshot.header)
    arrays = {"header": np.frombuffer(header.encode(), np.uint8)} | snapshot.arrays
    if sum(array.nbytes + 1024 for array in arrays.values()) > MAX_BYTES:
        raise InputError(
            f"the agent has grown past {MAX_BYTES // 10**6} MB, so {path} was not written: "
            "teach for less long"
        )
    with atomic_write(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, np.asarray(array), (1, 0), allow_pickle=False)


def load_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    if not Path(path).is_file():
        raise InputError(f"there is no agent file {path}: give a run, or a file from Agent.save")
    with open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        _check_size(size, 0, path)
        try:
            return _read(file, path)
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib, json and numpy share no narrower base
            cause = "is cut short, damaged or not an agent file" if size else "is empty"
            raise InputError(f"{path} {cause}: give a run, or a file from Agent.save") from error


def _read(file: IO[bytes], path: object) -> Snapshot:
    # zipfile reads the whole list of members at once, so first see how long the zip says it is.
    file.seek(-_ZIP_END.size, os.SEEK_END)
    zip64, end, listing = _ZIP_END.unpack(file.read())
    if zip64 == b"PK\6\7" or end != b"PK\5\6" or listing > MAX_HEADER_BYTES:
        raise ValueError("not a small, plain zip")
    with zipfile.ZipFile(file) as archive:
        members = {info.filename.removesuffix(".npy"): info for info in archive.infolist()}
        described = members.pop("header")
        if described.file_size > MAX_HEADER_BYTES:
            raise ValueError("the header is too long")
        header = json.loads(_read_array(archive, described).tobytes())
        if header.pop("kind") != "agent":
            raise ValueError("another kind of file")
        if (version := header.pop("version")) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer dtamer: upgrade dtamer")
        _check_size(sum(info.file_size for info in members.values()), len(members), path)
        arrays = {name: _read_array(archive, info) for name, info in members.items()}
    return Snapshot(header, arrays, version)


def _check_size(size: int, arrays: int, path: object) -> None:
    if size > MAX_BYTES or arrays > MAX_ARRAYS:
        raise InputError(
            f"{path} holds more than an agent can ({MAX_BYTES // 10**6} MB, {MAX_ARRAYS} arrays): "
            "give a run, or a file from Agent.save"
        )


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Array:
    """numpy sets aside whatever memory an array declares, so check that first."""
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("zipfile unpacks other methods without a bound")
    with archive.open(info) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError("an unknown .npy version")
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        size = math.prod(shape) * dtype.itemsize
        if size != info.file_size - member.tell():
            raise ValueError("an array is not of the size that it declares")
        if not size and max(shape, default=0) > MAX_EMPTY_SIDE:
            raise ValueError("an empty array has too many rows")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
