"""Packaged encoders. `dtamer inspect NAME` shows the command, seed and data behind each."""
