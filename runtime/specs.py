"""What a task offers."""

MAX_ACTIONS = 32
