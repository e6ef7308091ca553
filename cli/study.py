"""dtamer study"""

from pathlib import Path

import click

from dtamer.cli.options import PATH
from dtamer.cli.output import say

NEEDS = "aiohttp", "chardet", "ifaddr", "jinja2", "markdown_it", "PIL", "pydantic"


@click.command("study")
@click.argument("path", metavar="STUDY", required=False, type=PATH)
@click.option(
    "--participant",
    "typed",
    metavar="ID",
    help="Give the same ID to go on after an interruption. "
    "[default in a rehearsal: one for each condition]",
)
@click.option(
    "--feedback",
    metavar="SOURCE",
    multiple=True,
    help="As in train. A simulated trainer makes it a rehearsal. [default: keyboard]",
)
@click.option("--headless", is_flag=True, help="Open no window. A rehearsal is then at full speed.")
@click.option(
    "--serve",
    "place",
    metavar="[HOST:PORT]",
    is_flag=False,
    flag_value="",
    help="Serve it to people who are sent a link. [default: 127.0.0.1:8000]",
)
@click.option(
    "--accept-change",
    "accept",
    is_flag=True,
    help="Go on with today's learner, in a study that was begun with another.",
)
@click.option("--withdraw", "leaving", metavar="ID", help="Delete all that this participant left.")
def command(
    path: Path | None,
    typed: str | None,
    feedback: tuple[str, ...],
    headless: bool,
    place: str | None,
    accept: bool,
    leaving: str | None,
) -> None:
    """Take participants through a study, at this desk or by a link.

    STUDY is a TOML file that sets the task, the durations, the conditions and the questions.
    """
    if path is None and place and Path(place).is_file():  # as in --serve study.toml
        path, place = Path(place), ""
    if path is None:
        raise click.UsageError("Missing argument 'STUDY'.")
    if place is not None and (typed is not None or feedback or headless):
        raise click.UsageError(
            "With --serve people come by their link: leave out --participant, --feedback and "
            "--headless."
        )
    if leaving is not None and (typed, place) != (None, None):
        raise click.UsageError("Give --withdraw alone, without --participant or --serve.")
    from dtamer.runtime.errors import InputError, quote, require

    for module in NEEDS:
        require(module, "study")
    from dtamer.runtime.activities.teach import Sitting
    from dtamer.runtime.study import changes, desk, enrolment
    from dtamer.runtime.study.participants import results_folder
    from dtamer.runtime.study.protocol import read_protocol
    from dtamer.runtime.study.rehearsal import rehearse_all
    from dtamer.runtime.study.served.server import serve

    sitting = Sitting(1, feedback or ("keyboard",), headless)
    results = results_folder(path, rehearsal=sitting.simulated)
    if leaving is not None:
        enrolment.remove(results, leaving, say)
        return
    if typed is None and place is None and not sitting.simulated:
        raise InputError(
            "a study needs to know who is taking part: give --participant ID, or --serve"
        )
    protocol = read_protocol(path, results, served=place is not None)
    if protocol.warning:
        say(f"{path}: {protocol.warning}")
    if changed := changes.check_agents(protocol, results, accept):
        say(f"From now on, {changed}. A report keeps the two apart.")
    if place is not None:
        serve(protocol, results, place, say)
    elif typed is None or sitting.simulated:
        rehearse_all(protocol, results, typed, sitting, say)
    else:
        desk.host(protocol, results, typed, sitting, say)
    if results.exists():
        say(f"Next: dtamer report {quote(results if sitting.simulated else path)}")
