import pytest

from dtamer.trainer.experiments import scoring


@pytest.fixture(autouse=True)
def brief_scoring(monkeypatch):
    """In this process, an agent plays only one game with learning off, unless they are short."""
    monkeypatch.setattr(scoring, "STEPS", 100)
