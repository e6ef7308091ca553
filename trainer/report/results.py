"""The runs of one task, grouped by condition and by who taught them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress
from statistics import fmean

from natsort import natsort_keygen, ns

from dtamer.trainer.report import curves
from dtamer.trainer.report.records import Record, Role
from dtamer.trainer.report.variants import distinctions

natural = natsort_keygen(alg=ns.IGNORECASE)

EXPERT = "Human expert"
# Scores that others measured, which the report marks as quoted, with their sources.
PUBLISHED = {"ALE/Bowling-v5": {EXPERT: 160.7, "DQfD": 97.0}}
SOURCES = {
    EXPERT: "the standard Atari score of DeepMind's professional tester",
    "DQfD": "Hester et al. 2017",
}
RANDOM_KEYS = "Random keys (simulated play)"


class Condition:
    def __init__(self, label: str, records: list[Record]) -> None:
        self.label, self.records, self.score = label, records, curves.score_curve(records)
        self.press_rate, self.praise = curves.press_curves(records)


class Results:
    """People and simulated trainers are never pooled, nor two studies, learners or setups."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records, self.published = records, PUBLISHED.get(records[0].task, {})
        self._name_studies = len({record.study for record in records} - {""}) > 1
        self.labels = self._labels([record for record in records if record.role != Role.PLAYED])
        grouped = defaultdict(list)
        for record in sorted(self.labels, key=self._place):
            grouped[self.labels[record]].append(record)
        self.conditions = [Condition(label, group) for label, group in grouped.items()]
        self.taught = [each for each in self.conditions if each.records[0].role == Role.TAUGHT]
        self.participants: dict[str, list[Record]] = {}
        self.players: dict[tuple[str, bool], list[Record]] = {}  # by who, and if simulated
        for record in sorted(records, key=lambda run: (natural(self.who(run)), self._place(run))):
            if record.role == Role.TAUGHT:
                self.participants.setdefault(self.who(record), []).append(record)
            elif record.role == Role.PLAYED:
                self.players.setdefault((self.who(record), record.simulated), []).append(record)

    def who(self, record: Record) -> str:
        return self._qualify(record.participant, record)

    def own_play(self, record: Record) -> float:
        """The mean of the games that this run's trainer finished by hand."""
        runs = self.players.get((self.who(record), record.simulated), [])
        return fmean([score for run in runs for score in run.games[:, 1]] or [math.nan])

    def mean_own_play(self) -> dict[str, float]:
        """Each player counts once, however many games they played."""
        means = defaultdict(list)
        for run, *_ in self.players.values():
            if not math.isnan(own := self.own_play(run)):
                means[RANDOM_KEYS if run.simulated else "Participants' own play"].append(own)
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
        for run in records:
            more[run] += [f"from {run.hide(run.began_from)}"] if run.began_from else []
            more[run] += ["no presses"] if run.unpressed else []
        return {run: self._qualify(", ".join([labels[run], *more[run]]), run) for run in records}

    def _place(self, record: Record) -> tuple[object, ...]:
        names = self.labels.get(record, ""), self.who(record), str(record.path)
        return record.role.value, *map(natural, names)

    def _qualify(self, text: str, record: Record) -> str:
        study = f"{record.study} / " if self._name_studies and record.study else ""
        return f"{study}{text}{' (simulated)' if record.simulated else ''}"


def in_order(names: Iterable[str]) -> list[str]:
    """P2 comes before P10."""
    return sorted(sorted(names), key=natural)
