from dataclasses import dataclass, field
from pathlib import Path

import pytest

from dtamer.trainer.report import drawing, records


@dataclass(eq=False)
class Record(records.Record):
    """One that is made up, and not read from a run."""

    path: Path
    task: str
    role: records.Role
    minutes: float
    games: object
    presses: object
    steps: float
    method: str = ""
    encoder: str = ""
    study: str = ""
    people: tuple = ()
    condition: str = ""
    order: int = 1
    participant: str = ""
    simulated: bool = False
    version: int = 1
    settings: dict = field(default_factory=dict)
    delay = encoder_name = trainer = began_from = ""
    setup = days = habits = changed = features = ()
    name = property(lambda self: str(self.path))
    unpressed, cut = False, 0


@pytest.fixture
def no_figures(monkeypatch):
    """They take most of a report's time. Call the result to have them drawn again."""
    draw = drawing.picture
    monkeypatch.setattr(drawing, "picture", lambda *text: drawing.Picture(*text[:3], b"", b"", b""))
    return lambda: monkeypatch.setattr(drawing, "picture", draw)
