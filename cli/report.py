"""dtamer report"""

from pathlib import Path

import click

from dtamer.cli.output import destination


@click.command("report")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Files of the same names are replaced. [default: report, or else a free name]",
)
def command(paths: tuple[Path, ...], out: Path | None) -> None:
    """Turn runs, studies and sweeps into one HTML page.

    Each PATH is a run, a study's TOML file, or a folder with runs anywhere under it.
    """
    from dtamer.runtime.errors import require

    for module in ("jinja2", "matplotlib", "scipy"):
        require(module, "study")
    from dtamer.trainer.report import write_report
    from dtamer.trainer.report.records import read_records

    records, notes = read_records(paths)
    for line in [f"Read {len(records)} runs.", *notes]:
        click.echo(click.format_filename(line))
    with destination(out, Path("report")) as folder:
        page = click.format_filename(write_report(records, notes, folder))
    click.echo(f"Wrote {page}, with each figure as PNG and SVG and each table as CSV beside it.")
