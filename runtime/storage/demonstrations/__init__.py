"""Readers of demonstrations, for `train --demos` and `pretrain --frames`. Each streams."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from dtamer.runtime.errors import InputError, raise_unless_damage
from dtamer.runtime.storage.demonstrations import arrays, lerobot, tub
from dtamer.runtime.storage.demonstrations.source import Source


def find_source(path: Path, skip: Callable[[Path, str], object]) -> Source | None:
    """None if it is of none of the formats. `skip` is told what is left out, and why."""
    if (path / lerobot.INFO).is_file():
        return lerobot.open_dataset(path)
    if (path.parent / lerobot.INFO).is_file() and not path.exists():
        return lerobot.open_dataset(path.parent, path.name.split(","))
    return tub.open_tub(path, skip) if tub.is_tub(path) else arrays.open_arrays(path)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Within this, an error is put down to damage in the source."""
    try:
        yield
    except Exception as error:  # zipfile, json, pyarrow and Pillow share no narrower base
        raise_unless_damage(error, path)
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(
            f"{path} is incomplete or damaged ({cause:.200}): copy or download all of it again"
        ) from error
