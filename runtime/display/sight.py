"""Moved to display.picture. Delete this file once nothing imports it."""

from dtamer.runtime.display.picture import INKS

__all__ = ["INKS"]
