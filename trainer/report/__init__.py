"""Runs, studies and sweeps as one page, with its figures and tables beside it."""
