"""Moved to tasks.gym.spaces. Delete this file once nothing imports it."""

from dtamer.runtime.tasks.gym.spaces import read_space

__all__ = ["read_space"]
