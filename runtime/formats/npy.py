"""A numpy array from a file, a row at a time. numpy would unpack all of an archive's at once."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy


def members(path: Path) -> list[str]:
    with zipfile.ZipFile(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


class Rows:
    """Of an .npy file, or of that member of an .npz. Python objects are never loaded."""

    def __init__(self, path: Path, member: str | None = None) -> None:
        self._path, self._member = path, member
        with self._open() as file:
            short = npy.read_magic(file) == (1, 0)
            header = npy.read_array_header_1_0 if short else npy.read_array_header_2_0
            self.shape, self._by_column, self.dtype = header(file)
            self._start = file.tell()

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        shape, size = self.shape[1:], math.prod(self.shape[1:])
        with self._open() as file:
            file.seek(self._start)
            if self._by_column:
                whole = np.frombuffer(file.read(), self.dtype, len(self) * size)
                yield from whole.reshape(self.shape, order="F")
            for _ in range(0 if self._by_column else len(self)):
                yield np.frombuffer(file.read(size * self.dtype.itemsize), self.dtype).reshape(
                    shape
                )

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        if self._member is None:
            with self._path.open("rb") as file:
                yield file
            return
        with zipfile.ZipFile(self._path) as archive:
            info = archive.getinfo(f"{self._member}.npy")
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("not packed by numpy")  # and zipfile would unpack it unbounded
            with archive.open(info) as packed:
                yield packed
