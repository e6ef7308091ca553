"""What a user does, one a file. Each only wires parts together."""
