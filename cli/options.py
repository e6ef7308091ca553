"""The options that several commands share."""

from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
FILE, FOLDER = (
    click.Path(dir_okay=False, path_type=Path),
    click.Path(file_okay=False, path_type=Path),
)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
stop_key_option = click.option(
    "--feedback",
    metavar="SOURCE",
    multiple=True,
    help="Where the stop key is: keyboard (a window), terminal, gamepad or web; may be repeated. "
    "[default: for a robot, terminal]",
)
unattended_option = click.option(
    "--unattended", is_flag=True, help="Let a robot move with no one to release or stop it."
)

WORDS = {"true": "true", "false": "false", "nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}

# Those that say how a task is opened.
FLAGS: dict[str, dict[str, Any]] = {
    "observe": {
        "type": click.Choice(["image", "state", "both"]),
        "help": "What the agent gets: the picture, the state vector or both.",
    },
    "actions": {
        "metavar": "LIST",
        "help": "Which to use, and their names: left,right or go=2,turn=0. "
        "[default: as taught, else all]",
    },
    "idle": {
        "metavar": "NAME|none",
        "help": "The action that does nothing; for axes, a point such as 0,0.5. "
        "[default: the task's, else one named noop, stay or the like]",
    },
    "relative/--no-relative": {
        "default": None,
        "help": "Whether the axes are positions, to be moved from where they are. "
        "[default: as taught, else the task's]",
    },
    "rate": {
        "type": float,
        "metavar": "HZ",
        "help": "Decisions a second, 0.2 to 100. [default: as taught, else the task's, else 20]",
    },
    "repeat": {
        "type": int,
        "metavar": "N",
        "help": "Task steps for each decision. [default: as taught, else 1]",
    },
    "between-games": {
        "type": float,
        "metavar": "SECONDS",
        "help": "A pause after each game, in which late presses land. [default: 0]",
    },
    "env-arg": {
        "metavar": "KEY=VALUE",
        "multiple": True,
        "help": "For gymnasium.make, or your own function; may be repeated.",
    },
    "crop": {"metavar": "TOP,BOTTOM,LEFT,RIGHT", "help": "The pixels that the encoder sees."},
}


def task_options(*left_out: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the flags to a command, which gets them as one argument, `options`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathered(env_arg: tuple[str, ...], **values: Any) -> None:
            from dtamer.runtime.tasks.options import Options, parse_crop, parse_env_args

            names = (flag.partition("/")[0].replace("-", "_") for flag in FLAGS)
            given = {name: values.pop(name) for name in names if name in values}
            if given.get("crop") is not None:
                given["crop"] = parse_crop(given["crop"])
            arguments = parse_env_args(env_arg)
            if len(arguments) < len(set(env_arg)):
                raise click.UsageError("--env-arg gives one KEY two values: leave one out.")
            command(options=Options(**given, env_args=arguments), **values)

        for flag in reversed(FLAGS):
            if flag not in left_out:
                gathered = click.option(f"--{flag}", **FLAGS[flag])(gathered)
        return gathered

    return decorate


def new_folder_option(metavar: str = "RUN", where: str = "in runs/") -> Any:
    text = f"The folder to create. [default: a new one {where}]"
    return click.option("--out", type=PATH, metavar=metavar, help=text)


def teach_by_option(default: str) -> Any:
    return click.option(
        "--teach-by",
        type=click.Choice(["actions", "outcomes"]),
        help="Will you judge each action as it happens, or wait to see how things turn out? "
        f"This chooses the learner. [default: {default}]",
    )


def set_option(text: str, compares: bool = False) -> Any:
    """The command gets `settings`: a dict, or if it `compares` values, each KEY with each."""

    def read(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> object:
        pairs = parse_settings(typed)
        for key, value in () if compares else pairs:
            if repr(value) != repr(dict(pairs)[key]):
                ctx.fail(f"--set gives {key} two values: give one, or compare them in a sweep.")
        return pairs if compares else dict(pairs)

    text += " dtamer inspect LEARNER lists them."
    return click.option(
        "--set", "settings", metavar="KEY=VALUE", multiple=True, callback=read, help=text
    )


def parse_settings(typed: Iterable[str]) -> list[tuple[str, Any]]:
    """A sweep's KEY may have a learner's name and a dot before it."""
    pairs = []
    for text in typed:
        from dtamer.runtime.tasks.options import read_literal

        name, _, value = (part.strip() for part in text.partition("="))
        learner, dot, key = name.rpartition(".")
        if not (key and value):
            raise click.UsageError(f"--set {text!r} is not KEY=VALUE, as step_size=0.01 is.")
        value = WORDS.get(value.lower(), value)
        pairs.append((learner + dot + key.replace("-", "_"), read_literal(value)))
    return pairs


def import_modules(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> None:
    for module in typed:
        from dtamer.runtime.learners.plugin import import_trusted

        import_trusted(module)
