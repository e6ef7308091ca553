import pytest

from dtamer.trainer.report import drawing


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a report's time. Call the result to have them drawn again."""
    draw = drawing.picture
    monkeypatch.setattr(drawing, "picture", lambda *text: drawing.Picture(*text[:3], b"", b"", b""))
    return lambda: monkeypatch.setattr(drawing, "picture", draw)
