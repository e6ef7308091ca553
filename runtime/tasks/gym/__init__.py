"""Gymnasium environments as tasks. This is imported only when one is opened."""
