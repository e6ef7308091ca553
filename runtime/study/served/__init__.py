"""A study for people who are sent a link. docs/architecture.md shows how its files fit."""
