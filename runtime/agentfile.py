"""The agent file: a numpy .npz archive of a JSON header, the encoder and the learner's arrays."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from dtamer.runtime.files import atomic_write
from dtamer.runtime.learners.interface import Array

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Snapshot:
    """An agent at one instant. Later teaching leaves it unchanged, so any thread may write it."""

    header: dict[str, Any]
    arrays: dict[str, Array]

    def write(self, file: IO[bytes]) -> None:
        header = json.dumps({"kind": "agent", "version": FORMAT_VERSION} | self.header)
        arrays = {"header": np.frombuffer(header.encode(), np.uint8)} | self.arrays
        np.savez(file, allow_pickle=False, **arrays)

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(Path(path)) as file:
            self.write(file)


def read_snapshot(file: IO[bytes], name: str) -> Snapshot:
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    return Snapshot(json.loads(arrays.pop("header").tobytes()), arrays)


def load_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    with open(path, "rb") as file:
        return read_snapshot(file, os.fspath(path))
