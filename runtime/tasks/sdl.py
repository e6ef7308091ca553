"""Settings for pygame, which draws both the window and many Gymnasium tasks."""

import os
import sys


def quieten_sdl() -> None:
    """Keep pygame from printing. Call this before anything imports it."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not os.environ.get("XDG_RUNTIME_DIR"):
        # Wayland cannot work without that folder, and says so if it is tried.
        os.environ.setdefault("SDL_VIDEODRIVER", "x11,kmsdrm,offscreen")
