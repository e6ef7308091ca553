"""A run: a folder with the log of every step and press, and the agent as last saved."""

from dtamer.runtime.agent import Agent
from dtamer.runtime.runlog.reader import Run
from dtamer.runtime.runlog.recorder import Recorder

open_agent = Agent.load

__all__ = ["Recorder", "Run", "open_agent"]
