"""A file's last bytes: a mark, then the SHA-256, in hex, of all that comes before the mark.

To ONNX they are the metadata entry `sha256`, to a zip its comment, and numpy reads no further than
its array. So other programs open these files as they would any.
"""

import hashlib
import io
import os
import re
from typing import IO

MARK = b"\x72\x4a\x0a\x06sha256\x12\x40"
SIZE = len(MARK) + 64
MISMATCH = "damaged, as its checksum does not match"
_PIECE = 2**16


def append_checksum(file: IO[bytes]) -> None:
    file.write(MARK + _digest(file, file.seek(0, os.SEEK_END)))


def append_zip_checksum(file: IO[bytes]) -> None:
    file.seek(-2, os.SEEK_END)  # a zip ends with the length of its comment
    file.write(SIZE.to_bytes(2, "little"))
    append_checksum(file)


def is_damaged(file: IO[bytes]) -> bool:
    """A file of version 1 has neither mark nor digest. One without the other is damage."""
    length = file.seek(max(file.seek(0, os.SEEK_END) - SIZE, 0))
    mark, digest = file.read(len(MARK)), file.read()
    matches = bool(re.fullmatch(b"[0-9a-f]{64}", digest)) and digest == _digest(file, length)
    file.seek(0)
    return matches != (mark == MARK)


def replace_in(data: bytes, old: bytes, new: bytes) -> bytes:
    """The file with `new` for `old`, and any checksum made again."""
    body, summed = data.replace(old, new), data[-SIZE:].startswith(MARK)
    return body[:-64] + _digest(io.BytesIO(body), len(body) - SIZE) if summed else body


def _digest(file: IO[bytes], length: int) -> bytes:
    file.seek(0)
    digest = hashlib.sha256()
    for start in range(0, length, _PIECE):
        digest.update(file.read(min(_PIECE, length - start)))
    return digest.hexdigest().encode()
