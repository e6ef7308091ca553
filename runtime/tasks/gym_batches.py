"""Moved to tasks.gym.batches. Delete this file once nothing imports it."""

from dtamer.runtime.tasks.gym.batches import read_plain, read_taught

__all__ = ["read_plain", "read_taught"]
