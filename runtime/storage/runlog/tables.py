"""A run as tables: a row for each step, press and game."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from string import ascii_uppercase

import numpy as np

from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.storage.runlog.codebook import WORDS, Column, Table, column
from dtamer.runtime.storage.runlog.format import NUMBER
from dtamer.runtime.storage.runlog.reader import Run

STEPS = "step", "t", "game", "chosen", "applied", "guided", "exploring", "reward", "score", "done"
PRESSES = "press", "after_step", "t", "value", "source", "undone", "latency", "expected"
GAMES = "game", "step", "t", "score", "cut"


def run_tables(
    run: Run, features: Sequence[Column] | None = None, learners: Sequence[str] = ()
) -> dict[str, Table]:
    """Rows are read as they are asked for. A report gives the columns that its runs share."""
    if features is None:
        features = feature_columns(run, run.encoder() if run.settings["agent"] else None)
    return {
        "steps": Table([*_step_columns(run, learners or run.learners()), *features], _steps(run)),
        "presses": _numbered("presses", PRESSES, run.presses),
        "games": _numbered("games", GAMES, run.games),
    }


def _numbered(name: str, keys: Sequence[str], read: Callable[[], Iterable[object]]) -> Table:
    def rows() -> Iterator[list[object]]:
        for number, each in enumerate(read(), 1):
            yield [number, *(getattr(each, key) for key in keys[1:])]

    return Table([column(name, key) for key in keys], rows())


def _step_columns(run: Run, learners: Iterable[str]) -> list[Column]:
    """The predictions are explained for each of these `learners`."""
    names, axes = run.actions.names, run.actions.continuous
    meanings = WORDS["predictions"]["axes" if axes else "named"]
    each = " ".join(f"For {name}: {meanings.get(name, meanings['other'])}" for name in learners)
    keys = ["chosen {name}", "applied {name}"] if axes else []
    return [
        *(column("steps", key) for key in STEPS),
        *(column("steps", key, name=name) for key in keys for name in names),
        *(column("steps", "state {name}", name=name) for name in sensor_names(run)),
        *(column("steps", "predicted {name}", name=name, each=each) for name in _predicted(run)),
    ]


def feature_columns(run: Run, encoder: Encoder | None) -> list[Column]:
    """Each has its number, and what the encoder says that it follows."""
    info, columns = encoder.info if encoder else {}, []
    with run.reading():
        things = info.get("colours", ascii_uppercase)
        follows = info.get("follows") or [("", [], "")] * run.features
        for number, (family, slots, axis) in zip(range(run.features), follows, strict=True):
            whose = " from ".join(things[slot] for slot in slots)
            name = " ".join(filter(None, [str(number), family, axis, whose and f"of {whose}"]))
            meaning = WORDS["features"].get(family, WORDS["features"]["other"])
            columns.append(column("steps", "feature {name}", name=name, family=meaning))
    return columns


def sensor_names(run: Run) -> list[str]:
    """Of the numbers that it logged. Gymnasium's own tasks only count theirs."""
    known = WORDS["states"].get(re.sub(r"(Continuous)?-v\d+$", "", run.settings["task"]), [])
    names = known if run.sensors == list(map(str, range(len(known)))) else run.sensors
    return names if run.keeps_state else []


def _steps(run: Run) -> Iterator[tuple[object, ...]]:
    """numpy writes each of its numbers in the fewest digits that keep it."""
    actions, game, unlogged = run.actions, 1, [None] * len(_predicted(run))
    for number, row in run.steps():
        axes = np.hstack([row.chosen, row.applied]) if actions.continuous else ()
        features, sensors = row.inputs(run.features)
        predicted = np.frombuffer(row.predicted, NUMBER) if row.predicted else unlogged
        usual = number, row.t, game, *map(actions.label, row[2:4]), *row[4:9]
        yield *usual, *axes, *sensors, *predicted, *features
        game += bool(row.done)


def _predicted(run: Run) -> Sequence[str]:
    return run.actions.names if run.settings["agent"] else []
