"""A report's folder, which holds the newest report's files and whatever we did not write."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import partial_name
from dtamer.runtime.study.participants import Participant
from dtamer.runtime.study.reports import DRAFT, LIST, Listing, People, digest, has_left, note

PAGE = "index.html"


@contextmanager
def publishing(
    out: Path, say: Callable[[str], None], people: Sequence[Participant] = ()
) -> Iterator[Path]:
    """Yield a hidden folder to write in. Only a whole report takes the earlier one's place."""
    is_new = not out.exists()
    earlier = Listing.read(out) if (out / LIST).exists() else Listing(folder=out, files={})
    earlier.clear_drafts()
    try:
        (draft := partial_name(out / DRAFT)).mkdir(parents=True)
    except OSError as error:
        raise InputError(
            f"cannot write in {out} ({error.strerror}): choose another --out"
        ) from None
    try:
        try:
            yield draft
        finally:  # which is also the cause, if their runs could not be read
            if any(has_left(each.folder, each.began) for each in people):
                raise InputError("someone withdrew while the report was being made: make it again")
        _publish(draft, earlier, note(people, earlier), say)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new:
            with suppress(OSError):
                out.rmdir()


def _publish(draft: Path, earlier: Listing, people: People, say: Callable[[str], None]) -> None:
    out, old = earlier.folder, earlier.files
    files = sorted(path for path in draft.rglob("*") if path.is_file())
    new = {path.relative_to(draft).as_posix(): [digest(path)] for path in files}
    # Both are listed meanwhile, so that the next report clears up after a crash in this one.
    both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
    Listing(folder=out, files=both, people=people | earlier.people).write(draft)
    surplus = sorted(old.keys() - new.keys())
    removed, kept = sum(map(earlier.is_ours, surplus)), earlier.remove(surplus)
    others = [name for name in new if os.path.lexists(out / name) and not earlier.is_ours(name)]
    for name in sorted(new, key=lambda name: name == PAGE):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(out / name)
    Listing(folder=out, files=new, people=people).write(draft)
    if old:
        rest = f", and deleted {removed} of its files that this one lacks" if removed else ""
        say(f"Replaced the earlier report in {out}{rest}.")
    if others:
        say(f"Replaced {', '.join(str(out / name) for name in others)}.")
    if kept:
        say(kept)
