"""A report's folder, which holds the newest report's files and whatever we did not write.

A hidden list has the SHA-256 of each file that we wrote. No file is deleted unless it still
matches that.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write, partial_name
from dtamer.trainer.report.unlisted import unlisted_files

FORMAT_VERSION = 2
PAGE, LIST = "index.html", ".dtamer-report.json"
DRAFT = "dtamer-report"

Listed = dict[str, list[str]]  # a path within the folder, and the sums of what we put there


@contextmanager
def publishing(out: Path, say: Callable[[str], None]) -> Iterator[Path]:
    """Yield a hidden folder to write in. Only a whole report takes the earlier one's place."""
    earlier, is_new = _earlier(out), not out.exists()
    for leftover in out.glob(f".{DRAFT}.{'[0-9a-f]' * 8}.partial"):
        shutil.rmtree(leftover, ignore_errors=True)
    draft = partial_name(out / DRAFT)
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"cannot write in {out} ({error.strerror}): choose another --out"
        ) from error
    try:
        yield draft
        _publish(draft, out, earlier, say)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                out.rmdir()


def is_report(folder: Path) -> bool:
    return (folder / LIST).is_file() or bool(unlisted_files(folder / PAGE))


def _publish(draft: Path, out: Path, earlier: Listed, say: Callable[[str], None]) -> None:
    files = sorted(path for path in draft.rglob("*") if path.is_file())
    new = {path.relative_to(draft).as_posix(): [_digest(path)] for path in files}
    # Both are listed meanwhile, so that the next report clears up after a crash in this one.
    both = {name: earlier.get(name, []) + new.get(name, []) for name in earlier | new}
    _write_list(draft, out, both)
    removed, kept = 0, []
    for name in sorted(earlier.keys() - new.keys()):
        if _is_ours(out, name, earlier):
            _remove(out, name)
            removed += 1
        elif _lies_in(out, name):
            kept.append(str(out / name))
    replaced = [name for name in new if os.path.lexists(out / name)]
    others = [name for name in replaced if not _is_ours(out, name, earlier)]
    for name in sorted(new, key=lambda name: name == PAGE):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    _write_list(draft, out, new)
    if removed or len(others) < len(replaced):
        rest = f", and deleted {removed} of its files that this one lacks" if removed else ""
        say(f"Replaced the earlier report in {out}{rest}.")
    if others:
        say(f"Replaced {', '.join(str(out / name) for name in others)}.")
    if kept:
        say(
            f"Kept {', '.join(kept)}, which may have been changed since an earlier report wrote "
            "it: delete it yourself if it holds someone who has withdrawn."
        )


def _earlier(out: Path) -> Listed:
    if not (path := out / LIST).exists():
        return {
            file.relative_to(out).as_posix(): [_digest(file)] if unchanged else []
            for file, unchanged in unlisted_files(out / PAGE).items()
        }
    try:
        fields = json.loads(path.read_bytes())
        if fields["version"] > FORMAT_VERSION:
            raise InputError(f"{out} was written by a newer dtamer: choose another --out")
        return {name: list(sums) for name, sums in fields["files"].items()}
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path} is damaged, so the earlier report's files cannot be told from yours: "
            "delete them and it, or choose another --out"
        ) from error


def _write_list(draft: Path, out: Path, files: Listed) -> None:
    with atomic_write(draft / LIST) as file:
        fields = {"kind": "report", "version": FORMAT_VERSION, "files": files}
        file.write(json.dumps(fields, indent=2).encode())
    (draft / LIST).replace(out / LIST)


def _is_ours(out: Path, name: str, earlier: Listed) -> bool:
    return name in earlier and _lies_in(out, name) and _digest(out / name) in earlier[name]


def _lies_in(out: Path, name: str) -> bool:
    """Whether it is a plain file below `out`, reached through no link."""
    path = out.resolve() / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(out.resolve())


def _remove(out: Path, name: str) -> None:
    (out / name).unlink()
    with suppress(OSError):  # a folder goes only if that has emptied it
        for parent in Path(name).parents[:-1]:
            (out / parent).rmdir()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
