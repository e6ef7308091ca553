"""Checks what it is given, and joins an encoder to a learner."""
