"""What all of dtamer's files share: how to tell their kind, and whether they are intact."""
