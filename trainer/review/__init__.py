"""A run as one page with no outside assets. It needs no torch."""

import base64
import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from dtamer.runtime.errors import require
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.review.story import tell


def write_review(run: Run, out: Path, tick: Callable[[], object]) -> None:
    """`tick` is called for each step that the agent is asked about, and each that is filmed."""
    if run.has_frames:
        require("av", "video")
    story = tell(run, tick)
    if run.has_frames:
        from dtamer.trainer.review.film import film

        story["film"] = base64.b64encode(film(run, story["steps"]["ms"], tick)).decode()
    page, style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    page = page.replace("/* style */", style).replace("/* script */", script)
    data = json.dumps(story, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    with atomic_write(out) as file:
        file.write(page.replace("/* story */", data).encode())
