"""Sources of presses and commands."""
