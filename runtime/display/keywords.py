"""Which arrow, or Enter, takes each action when a person plays by hand."""

from collections.abc import Sequence

ALIASES = {"bowl": "fire", "forward": "up"}


def key_words(actions: Sequence[str]) -> list[str]:
    """Each action's name or, if no other has that, the word of the key that suits it."""
    return [name if ALIASES.get(name, name) in actions else ALIASES[name] for name in actions]
