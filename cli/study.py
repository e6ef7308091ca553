"""dtamer study"""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dtamer.cli.options import PATH
from dtamer.cli.output import say

if TYPE_CHECKING:
    from dtamer.runtime.study.protocol import Protocol

NEEDS = "chardet", "markdown_it", "pydantic"
SERVING_NEEDS = "aiohttp", "ifaddr", "jinja2", "PIL"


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
@click.option("--headless", is_flag=True, help="Rehearse with no window, at full speed.")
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
def command(
    path: Path | None,
    typed: str | None,
    feedback: tuple[str, ...],
    headless: bool,
    place: str | None,
    accept: bool,
) -> None:
    """Take participants through a study, at this desk or by a link.

    STUDY is a TOML file that sets the task, the durations, the conditions and the questions.
    """
    if path is None and place and Path(place).is_file():  # as in --serve study.toml
        path, place = Path(place), ""
    if path is None:
        raise click.UsageError("Missing argument 'STUDY'.")
    from dtamer.runtime.errors import require

    for module in NEEDS if place is None else NEEDS + SERVING_NEEDS:
        require(module, "study")
    if place is None:
        _at_the_desk(path, typed, feedback or ("keyboard",), headless, accept)
    elif typed is not None or feedback or headless:
        raise click.UsageError(
            "With --serve people come by their link: leave out --participant, --feedback and "
            "--headless."
        )
    else:
        _serve(path, place, accept)


def _serve(path: Path, place: str, accept: bool) -> None:
    from dtamer.runtime.errors import quote
    from dtamer.runtime.study.participants import results_folder
    from dtamer.runtime.study.served.server import serve

    results = results_folder(path, rehearsal=False)
    serve(_read(path, results, accept, served=True), results, place, say)
    say("Stopped, with all saved. To go on, run the same command again.")
    say(f"Next: dtamer report {quote(path)}")


def _read(path: Path, results: Path, accept: bool, served: bool) -> "Protocol":
    from dtamer.runtime.study.changes import check_agents
    from dtamer.runtime.study.protocol import read_protocol

    protocol = read_protocol(path, results, served)
    if protocol.warning:
        say(f"{path}: {protocol.warning}")
    if changes := check_agents(protocol, results, accept):
        say(f"From now on, {changes}. A report keeps the two apart.")
    return protocol


def _at_the_desk(
    path: Path, typed: str | None, feedback: tuple[str, ...], headless: bool, accept: bool
) -> None:
    from dtamer.runtime.errors import InputError, quote
    from dtamer.runtime.feedback.window import open_window, show_page
    from dtamer.runtime.study.desk import Visit, check_feedback, is_rehearsal, unreadable
    from dtamer.runtime.study.enrolment import enrol, hold
    from dtamer.runtime.study.participants import results_folder

    rehearsal = is_rehearsal(feedback)
    if typed is None and not rehearsal:
        raise InputError(
            "a study needs to know who is taking part: give --participant ID, or --serve"
        )
    results = results_folder(path, rehearsal)
    protocol = _read(path, results, accept, served=False)
    if results.exists() and not rehearsal:
        hold(results).close()  # only to see that no server has them; several desks may
    everyone = [f"rehearsal {number + 1}" for number in range(len(protocol.conditions))]

    def announce(title: str, text: str) -> bool:
        say(f"  {title}")
        return rehearsal or show_page(title, text)

    with ExitStack() as stack:
        if not headless:  # one window for all phases, so that it keeps the keyboard's focus
            otherwise = ", or use --serve, or rehearse with --feedback simulated --headless"
            stack.enter_context(open_window(protocol.task, otherwise))
            if letters := unreadable(protocol):
                say(
                    f"The window shows boxes for letters such as {' '.join(letters[:5])}, which "
                    "its font lacks: to show them, use --serve and a browser."
                )
        check_feedback(protocol, feedback, headless)
        for name in everyone if typed is None else [typed]:
            participant = enrol(protocol, results, name)
            visit = Visit(protocol, participant, feedback, headless, announce)
            who = participant.id + " (simulated)" * rehearsal
            say(f"Participant {who}, in {participant.folder}:")
            if visit.finished():
                say("  has finished already.")
            elif not visit.conduct():
                if participant.folder.exists():
                    say("Stopped, with all saved. To go on, run the same command again.")
                else:
                    say("They did not agree to take part, and nothing of them is kept.")
                return
    say(f"Next: dtamer report {quote(results)}")
