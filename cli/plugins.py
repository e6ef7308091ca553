"""Callbacks for the options with which a user lets dtamer import a module of their own."""

import click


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
