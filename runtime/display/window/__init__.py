"""What the window looks like. All but `scene` run in its own process: see feedback/window.py."""
