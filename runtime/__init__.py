"""All that runs while a person teaches. Only the names exported here are public."""

from dtamer.runtime.api import Agent, teach
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Axes

__all__ = ["Agent", "Axes", "InputError", "teach"]
