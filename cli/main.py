"""The `dtamer` program: finds a command, and turns bad input into one line."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from dtamer.cli.options import import_modules

# Each is `command` in the module of that name, which imports what is slow only when it runs.
COMMANDS = ["record", "pretrain", "export", "train", "run", "evaluate", "review", "replay"]
COMMANDS += ["inspect", "play", "study", "baseline", "sweep", "report", "bench"]


class Refusal(click.ClickException):
    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(" ".join(line.strip() for line in message.splitlines()))
        self.exit_code = exit_code  # type: ignore[misc]


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, click.exceptions.Exit, BrokenPipeError):
        raise  # click deals well with these
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "dtamer"
        raise Refusal(f"{error.format_message()} See {path} --help.", error.exit_code) from error
    except Exception as error:
        from dtamer.runtime.errors import InputError, is_out_of_memory  # which loads onnxruntime

        if isinstance(error, InputError):
            raise Refusal(str(error)) from error
        if is_out_of_memory(error):
            detail = f" ({error!s:.200})" if str(error) else ""
            raise Refusal(f"out of memory{detail}: close other programs, and try again") from error
        if isinstance(error, OSError):
            place = f"{error.filename}: " if error.filename else ""
            raise Refusal(f"{place}{error.strerror or error}") from error
        raise


class Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return importlib.import_module(f"dtamer.cli.{name}").command if name in COMMANDS else None

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with one_line_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with one_line_errors():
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
