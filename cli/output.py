"""What a command prints; and where it writes: at a free name, or where it was told."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import click


def say(text: str, err: bool = False) -> None:
    """A path in it need not be valid Unicode."""
    click.echo(click.format_filename(text), err=err)


def warn(text: str) -> None:
    say(text, err=True)


@contextmanager
def destination(out: Path | None, default: Path) -> Iterator[Path]:
    from dtamer.runtime.storage.files import free_name

    with nullcontext(out) if out else free_name(default) as path, telling_of_replacements():
        yield path


@contextmanager
def telling_of_replacements(err: bool = False) -> Iterator[None]:
    from dtamer.runtime.storage.files import replacements

    with replacements() as written:
        try:
            yield
        finally:
            if names := [str(path) for path, old in written.items() if old]:
                say(f"Replaced {', '.join(names)}.", err)
