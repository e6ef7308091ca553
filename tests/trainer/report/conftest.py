import pytest

from dtamer.trainer.report.canvas import Canvas, Picture


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a report's time. Call the result to have them drawn again."""
    draw = Canvas.picture
    monkeypatch.setattr(Canvas, "picture", lambda _, *text: Picture(*text[:3], b"", b"", b""))
    return lambda: monkeypatch.setattr(Canvas, "picture", draw)
