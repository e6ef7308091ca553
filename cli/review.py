"""dtamer review"""

from pathlib import Path

import click

from dtamer.cli.options import FILE, PATH
from dtamer.cli.output import destination, say


@click.command("review")
@click.argument("path", metavar="RUN", type=PATH)
@click.option(
    "--out",
    type=FILE,
    metavar="FILE.html",
    help="[default: RUN.html, or else a free name beside it]",
)
@click.option("--env", metavar="ID", help="The run's game, if it is to be played again for a film.")
def command(path: Path, out: Path | None, env: str | None) -> None:
    """Write a page with a run's film, its presses, and what the agent made of them."""
    from dtamer.runtime.errors import InputError
    from dtamer.runtime.storage.runlog import Run
    from dtamer.trainer.review import write_review

    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} is not named like a page: end --out in .html")
    beside = path.resolve() if path.name in ("", "..") else path
    with Run(path) as run, destination(out, Path(f"{beside}.html")) as page:
        bar = click.progressbar(length=2 * run.end.steps, label="Reviewing", update_min_steps=100)
        with bar:
            notes = write_review(run, page, env, bar.update)
    size = page.stat().st_size / 1e6
    say("\n".join([*notes, f"Wrote {page} ({size:.1f} MB). Open it in a browser."]))
