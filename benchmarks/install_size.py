"""The room that installed packages take, for speed.py."""

from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def installed_bytes(*names: str) -> int:
    """The disk blocks of these packages and all that they require, without extras."""
    waiting, seen, paths = list(names), set(), set()
    while waiting:
        if (name := canonicalize_name(waiting.pop())) not in seen:
            seen.add(name)
            package = distribution(name)
            paths |= {Path(str(file.locate())) for file in package.files or ()}
            for need in map(Requirement, package.requires or ()):
                if need.marker is None or need.marker.evaluate({"extra": ""}):
                    waiting.append(need.name)
    if "dtamer" in seen:  # an editable install does not list its files
        for part in ("cli", "models", "runtime", "trainer"):
            paths |= set(Path(str(files(f"dtamer.{part}"))).rglob("*"))
    return sum(path.stat().st_blocks * 512 for path in paths if path.exists())
