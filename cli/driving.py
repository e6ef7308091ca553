"""What `run` and `record` share."""

import os
import sys

import click

feedback_option = click.option(
    "--feedback",
    metavar="SOURCE",
    multiple=True,
    help="Where the stop key is: keyboard (a window), terminal, gamepad or web; may be repeated. "
    "[default: for a robot, terminal]",
)


def at_hand() -> tuple[str, ...]:
    """The source that gives a robot a stop key unasked. A service has no terminal."""
    if os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty():
        return ("terminal",)
    click.echo("With no terminal there is no stop key: --feedback web or gamepad adds one.")
    return ()
