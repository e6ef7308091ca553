"""Moved to tasks.gym.actions. Delete this file once nothing imports it."""

from dtamer.runtime.tasks.gym.actions import ACTIONS, to_space

__all__ = ["ACTIONS", "to_space"]
