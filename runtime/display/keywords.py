"""Moved to display.status. Delete this file once nothing imports it."""

from dtamer.runtime.display.status import key_words

__all__ = ["key_words"]
