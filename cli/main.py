"""The `dtamer` program: finds a command, and turns bad input into one line."""

import copy
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from dtamer.cli.options import import_modules

# Each is `command` in the module of that name, which imports what is slow only when it runs.
COMMANDS = ["record", "pretrain", "export", "train", "run", "evaluate", "review", "replay"]
COMMANDS += ["inspect", "drop-frames", "play", "study", "baseline", "sweep", "report", "bench"]


class Refusal(click.ClickException):
    """A message may quote a stranger's file, which must not steer the terminal."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        from dtamer.runtime.errors import without_secrets  # which loads onnxruntime

        line = " ".join(line.strip() for line in without_secrets(message).splitlines())
        super().__init__(
            "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
        )
        self.exit_code = exit_code  # type: ignore[misc]


@contextmanager
def one_line_errors(typed: list[str]) -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, BrokenPipeError):
        raise  # click deals well with these
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "dtamer"
        raise Refusal(f"{error.format_message()} See {path} --help.", error.exit_code) from error
    except Exception as error:
        from dtamer.runtime import errors

        if isinstance(error, errors.NotBegun):
            click.echo(error)
            raise click.exceptions.Exit from error
        if isinstance(error, errors.NeedsFlags):
            command = errors.command_line(["dtamer", *typed, *error.flags])
            raise Refusal(f"{error.cause}, run {command}") from error
        if isinstance(error, errors.InputError):
            raise Refusal(str(error)) from error
        if errors.is_out_of_memory(error):
            detail = f" ({error!s:.200})" if str(error) else ""
            raise Refusal(f"out of memory{detail}: close other programs, and try again") from error
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            raise Refusal(f"{place}{error.strerror or error}") from error
        raise


def refuse_repeats(command: click.Command, args: list[str], parent: click.Context) -> None:
    """Of an option that is given twice, click would keep the last value and say nothing."""
    gathering = click.Command(command.name, params=[copy.copy(each) for each in command.params])
    single = [each for each in gathering.params if isinstance(each, click.Option)]
    single = [each for each in single if not each.multiple]
    for option in single:
        option.multiple = True
    ctx = click.Context(gathering, parent, command.name)
    given = gathering.make_parser(ctx).parse_args(list(args))[0]
    for option in single:
        if len(set(given.get(str(option.name), ()))) > 1:
            ctx.fail(f"{option.opts[0]} is given more than once, and takes one value: give one.")


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        module = f"dtamer.cli.{name.replace('-', '_')}"
        return importlib.import_module(module).command if name in COMMANDS else None

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeats(command, rest, ctx)
        return name, command, rest

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["typed"] = list(args)
        with one_line_errors(ctx.meta["typed"]):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors(ctx.meta["typed"]):
            return super().invoke(ctx)


@click.group(
    "dtamer",
    Program,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.option(
    "--import",
    metavar="MODULE",
    multiple=True,
    expose_value=False,
    callback=import_modules,
    help="Import a module that you trust, to open what its learner was taught.",
)
@click.version_option(package_name="dtamer")
def main() -> None:
    """Teach an agent by pressing good and bad. Start with: dtamer train"""
