"""dtamer report"""

from pathlib import Path

import click

from dtamer.cli.options import FOLDER, PATH
from dtamer.cli.output import destination, say

DEFAULT = Path("report")


@click.command("report")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=PATH)
@click.option(
    "--out",
    type=FOLDER,
    metavar="DIR",
    help="An earlier report there is replaced, as are files of the same names. "
    "[default: report, or else a free name]",
)
def command(paths: tuple[Path, ...], out: Path | None) -> None:
    """Turn runs, studies and sweeps into one HTML page.

    Each PATH is a run, a study's TOML file, or a folder with runs anywhere under it. Their steps,
    presses, games and answers are also written in data/, as one CSV each, with a codebook.
    Participants go by pseudonyms. Conditions are ranked at equal teaching time, by games that
    their agents play with learning off.
    """
    from dtamer.runtime.errors import require

    for module in ("jinja2", "matplotlib", "natsort", "pandas", "pydantic", "scipy", "tqdm"):
        require(module, "study")
    from dtamer.runtime.study.reports import LIST, outdated
    from dtamer.trainer.report.page import write_report
    from dtamer.trainer.report.records import read_records

    records, notes = read_records(paths)
    for line in [f"Read {len(records)} runs.", *notes]:
        say(line)
    with destination(out, DEFAULT) as folder:
        page = write_report(records, notes, folder, say)
    say(f"Wrote {page}, with each figure as PNG and SVG and each table as CSV beside it.")
    studies = {record.study: record.people for record in records}
    for results in sorted({x.folder.parent for people in studies.values() for _, x in people}):
        say(f"The key to its pseudonyms is each participant.json in {results}.")
        for other in set(outdated(results)) - {folder}:
            say(f"{other} holds someone who is no longer there: if they withdrew, delete it.")
    if not out and folder != DEFAULT and (DEFAULT / LIST).exists():
        say(f"The earlier report in {DEFAULT} is kept: replace it with --out {DEFAULT}.")
