"""Baselines and sweeps."""
