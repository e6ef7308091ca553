"""The runs of one task, grouped by condition and by who taught them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import fmean
from typing import NamedTuple

import pandas as pd
from natsort import natsort_keygen, ns

from dtamer.trainer.report import curves
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.variants import distinctions

natural = natsort_keygen(alg=ns.IGNORECASE)


class Quoted(NamedTuple):
    """A score that others measured. The report marks it as quoted."""

    name: str
    score: float
    source: str


EXPERT = "Human expert"
PUBLISHED = {
    "ALE/Bowling-v5": (
        Quoted(EXPERT, 160.7, "the standard Atari score of DeepMind's professional tester"),
        Quoted("DQfD", 97.0, "Hester et al. 2017"),
    ),
}
RANDOM_KEYS = "Random keys (simulated play)"


@dataclass(frozen=True, eq=False)
class Condition:
    label: str
    records: list[Record]
    score: pd.DataFrame  # this and the next two are curves
    press_rate: pd.DataFrame
    praise: pd.DataFrame

    @property
    def taught(self) -> bool:
        return self.records[0].role == Role.TAUGHT

    @property
    def scored(self) -> list[Record]:
        return [record for record in self.records if len(record.games)]


class Results:
    """People and simulated trainers are never pooled, nor two studies, learners or setups."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.published = PUBLISHED.get(records[0].task, ())
        self.expert = next((q.score for q in self.published if q.name == EXPERT), math.nan)
        taught = [record for record in records if record.role == Role.TAUGHT]
        self.simulated = sum(record.simulated for record in taught)
        self.by_people = len(taught) - self.simulated
        self._name_studies = len({record.study for record in records} - {""}) > 1
        self.labels = self._labels([record for record in records if record.role != Role.PLAYED])

        grouped = defaultdict(list)
        for record in sorted(self.labels, key=self._place):
            grouped[self.labels[record]].append(record)
        self.conditions = [
            Condition(label, group, curves.score_curve(group), *curves.press_curves(group))
            for label, group in grouped.items()
        ]
        self.participants: dict[str, list[Record]] = {}
        for record in sorted(taught, key=lambda each: (natural(self.who(each)), self._place(each))):
            self.participants.setdefault(self.who(record), []).append(record)
        self.hand_games: dict[tuple[str, bool], list[float]] = {}  # by who, and if simulated
        for record in sorted(records, key=lambda each: natural(self.who(each))):
            if record.role == Role.PLAYED and len(record.games):
                player = self.who(record), record.simulated
                self.hand_games.setdefault(player, []).extend(record.games[:, 1])

    def who(self, record: Record) -> str:
        return self._qualify(record.participant, record)

    def own_play(self, record: Record) -> float:
        """The mean of the games that this run's trainer played by hand."""
        return fmean(self.hand_games.get((self.who(record), record.simulated), [math.nan]))

    def mean_own_play(self) -> dict[str, float]:
        """Each player counts once, however many games they played."""
        means = defaultdict(list)
        for (_, simulated), games in self.hand_games.items():
            means[RANDOM_KEYS if simulated else "Participants' own play"].append(fmean(games))
        return {name: fmean(values) for name, values in means.items()}

    def _labels(self, records: Sequence[Record]) -> dict[Record, str]:
        """The method and its delay, and then whatever else is not the same in all the runs."""
        encoders = {each.encoder: each.encoder_name for each in records if each.role == Role.TAUGHT}
        setups = [record.setup for record in records if record.setup]
        varied = [len(set(column)) > 1 for column in zip(*setups, strict=True)]
        labels = {}
        for record in records:
            parts = [record.method, record.delay, *compress(record.setup, varied)]
            if record.encoder and len(encoders) > 1:
                parts.append(f"encoder {encoders[record.encoder]} {record.encoder}")
            label = ", ".join(filter(None, parts))
            labels[record] = f"{record.condition}: {label}" if record.condition else label
        more = distinctions({run: self._qualify(label, run) for run, label in labels.items()})
        return {run: self._qualify(", ".join([labels[run], *more[run]]), run) for run in records}

    def _place(self, record: Record) -> tuple[object, ...]:
        names = self.labels[record], self.who(record), str(record.path)
        return record.role.value, *map(natural, names)

    def _qualify(self, text: str, record: Record) -> str:
        study = f"{record.study} / " if self._name_studies and record.study else ""
        return f"{study}{text}{' (simulated)' if record.simulated else ''}"


def in_order(names: Iterable[str]) -> list[str]:
    """P2 comes before P10."""
    return sorted(sorted(names), key=natural)
