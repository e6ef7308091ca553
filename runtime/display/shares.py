"""Moved to display.status. Delete this file once nothing imports it."""

from dtamer.runtime.display.status import shares

__all__ = ["shares"]
