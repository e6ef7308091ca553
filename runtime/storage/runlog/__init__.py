"""A run: a folder with the log of every step and press, and the agent as last saved."""

from dtamer.runtime.storage.runlog.reader import Run
from dtamer.runtime.storage.runlog.recorder import Recorder

__all__ = ["Recorder", "Run"]
