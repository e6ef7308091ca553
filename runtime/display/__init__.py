"""The window, the status line and video."""
