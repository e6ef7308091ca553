"""The loop, its clock, its events and its meters."""
