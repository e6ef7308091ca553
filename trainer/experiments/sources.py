"""Noticing an edit to a user's task, learner or oracle."""

import ast
import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dtamer.runtime.tasks.factory import is_factory, split
from dtamer.runtime.userscode import locate_module


def checksum(name: str) -> str:
    """Of its file, and of those of the user's own that this imports, at any depth or moment."""
    module, summed = name.rpartition(":")[0], hashlib.sha256()
    own = getattr(sys.modules.get(module), "__file__", None)
    file = split(name)[0] if is_factory(name) else own
    files = [Path(file or name).resolve()] if file or name.endswith(".onnx") else []
    for path in files:
        with suppress(OSError, SyntaxError, ValueError, IndexError):  # it may be no Python
            summed.update(text := path.read_bytes())
            for found in _imported(text, path, module.partition(".")[0]):
                if found.is_file() and found not in files:
                    files.append(found)
    return summed.hexdigest()


def _imported(text: bytes, path: Path, package: str) -> Iterator[Path]:
    """The files that each import may run. Of installed packages, only that one is followed."""
    for node in ast.walk(ast.parse(text)):
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            parts = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
            if level := getattr(node, "level", 0):
                place = path.parents[level - 1]
            elif parts[0] in (*sys.stdlib_module_names, "dtamer", "__main__"):
                continue
            else:
                place = Path(locate_module(parts[0]).split(os.pathsep)[0]).parent
            if level or parts[0] == package or not place.name.endswith("-packages"):
                for part in parts:
                    yield from (place / f"{part}.py", (place := place / part) / "__init__.py")
