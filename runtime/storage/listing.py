"""The hidden list in a report's folder: the files that we wrote there, and whom they hold.

No file is deleted unless it still has the SHA-256 that is listed for it.
"""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write, rename

FORMAT_VERSION = 2
LIST, DRAFT = ".dtamer-report.json", "dtamer-report"


@dataclass(frozen=True)
class Listing:
    folder: Path
    files: dict[str, list[str]]  # a path within the folder, and the sums of what we put there
    # The way from the folder to each participant's, and when they began.
    people: dict[str, str | None] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            fields = json.loads((folder / LIST).read_bytes())
            if fields["version"] > FORMAT_VERSION:
                raise InputError(f"{folder} was written by a newer dtamer: choose another --out")
            files = {name: list(sums) for name, sums in fields["files"].items()}
            return cls(folder, files, {**fields.get("people", {})})
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{folder / LIST} is damaged, so the earlier report's files cannot be told from "
                "yours: delete them and it, or choose another --out"
            ) from error

    def write(self, draft: Path) -> None:
        """By way of the draft, or the command would name it among the files it replaced."""
        fields = {"kind": "report", "version": FORMAT_VERSION}
        fields |= {"files": self.files, "people": self.people}
        with atomic_write(draft / LIST) as file:
            file.write(json.dumps(fields, indent=2).encode())
        rename(draft / LIST, self.folder / LIST)

    def is_ours(self, name: str) -> bool:
        return self._holds(name) and digest(self.folder / name) in self.files.get(name, ())

    def remove(self, names: list[str]) -> list[Path]:
        """Return those that are kept, as they have been changed."""
        for name in filter(self.is_ours, names):
            (self.folder / name).unlink()
            with suppress(OSError):  # a folder goes only if that has emptied it
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()
        return [self.folder / name for name in names if self._holds(name)]

    def delete(self) -> list[Path]:
        """The whole report. Return the files that are kept, as they have been changed."""
        kept = self.remove(sorted(self.files))
        clear_drafts(self.folder)
        (self.folder / LIST).unlink()
        if not Path.cwd().is_relative_to(self.folder.resolve()):
            with suppress(OSError):
                self.folder.rmdir()
        return kept

    def _holds(self, name: str) -> bool:
        """Whether it is a plain file below the folder, reached through no link."""
        path = (top := self.folder.resolve()) / name
        return path.is_file() and path.resolve() == path and path.is_relative_to(top)


def clear_drafts(folder: Path) -> None:
    """Those of reports that were killed."""
    for leftover in folder.glob(f".{DRAFT}.{'[0-9a-f]' * 8}.partial"):
        shutil.rmtree(leftover, ignore_errors=True)


def tell_of_kept(paths: list[Path]) -> str:
    return (
        f"Kept {', '.join(map(str, paths))}, which may have been changed since a report wrote "
        "it: delete it yourself if it holds someone who has withdrawn."
    )


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
