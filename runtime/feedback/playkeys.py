"""Moved to feedback.keyboard. Delete this file once nothing imports it."""

from dtamer.runtime.feedback.keyboard import PlayKeys

__all__ = ["PlayKeys"]
