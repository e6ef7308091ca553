"""The options that choose a learner, and that let dtamer import a module of the user's own."""

from typing import Any

import click


def teach_by_option(default: str) -> Any:
    return click.option(
        "--teach-by",
        type=click.Choice(["actions", "outcomes"]),
        help="Will you judge each action as it happens, or wait to see how things turn out? "
        f"This chooses the learner. {default}",
    )


def import_learners(ctx: click.Context, option: click.Parameter, typed: object) -> object:
    if typed:
        from dtamer.runtime.learners.plugin import import_learner

        for name in typed if isinstance(typed, tuple) else [typed]:
            import_learner(str(name))
    return typed


def import_modules(ctx: click.Context, option: click.Parameter, typed: tuple[str, ...]) -> None:
    for module in typed:
        from dtamer.runtime.learners.plugin import import_trusted

        import_trusted(module)
