"""A run as one page with no outside assets. It needs no torch."""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.review.film import make_film
from dtamer.trainer.review.story import tell


def write_review(run: Run, out: Path, env: str | None, tick: Callable[[int], object]) -> list[str]:
    """Return the page's notes. `tick` is told how many steps were put to the agent, or filmed."""
    story = tell(run, tick)
    story |= make_film(run, env, story["steps"]["ms"], story["notes"], tick)
    page, style, script = (
        files(__name__).joinpath(f"page.{kind}").read_text("utf-8")
        for kind in ("html", "css", "js")
    )
    page = page.replace("/* style */", style).replace("/* script */", script)
    data = json.dumps(story, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    with atomic_write(out) as file:
        file.write(page.replace("/* story */", data).encode())
    return story["notes"]
