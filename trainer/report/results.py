"""The runs of one task, grouped by condition and by who taught them."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import compress
from statistics import fmean

from natsort import natsort_keygen, ns

from dtamer.trainer.report import curves
from dtamer.trainer.report.records import Record, Role

natural = natsort_keygen(alg=ns.IGNORECASE)

EXPERT = "Human expert"
# Scores that others measured, which the report marks as quoted. page.html has their sources.
PUBLISHED = {"ALE/Bowling-v5": {EXPERT: 160.7, "DQfD": 97.0}}
RANDOM_KEYS = "Random keys (simulated play)"
# Each is compared only among the runs that agree in those before it.
TRAITS: list[Callable[[Record], list[str]]] = [
    lambda run: [run.method],
    lambda run: [f"version {run.version}"],
    lambda run: [f"{name} {value}" for name, value in sorted(run.settings.items())],
    lambda run: [f"encoder {run.encoder or 'vector'}"],
]
MAX_NAMED = 3  # settings in a label; more are given as one hash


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
        grouped = _group(sorted(self.labels, key=self._place), self.labels.__getitem__)
        self.conditions = [Condition(label, group) for label, group in grouped.items()]
        self.taught = [each for each in self.conditions if each.records[0].role == Role.TAUGHT]
        by_name = sorted(records, key=lambda run: (natural(self.who(run)), self._place(run)))
        self.participants = _group((run for run in by_name if run.role == Role.TAUGHT), self.who)
        self.players = _group((run for run in by_name if run.role == Role.PLAYED), self.who)

    def who(self, record: Record) -> str:
        return self._qualify(record.participant, record)

    def own_play(self, record: Record) -> float:
        """The mean of the games that this run's trainer finished by hand."""
        runs = self.players.get(self.who(record), [])
        return fmean([score for run in runs for score in run.games[:, 1]] or [math.nan])

    def mean_own_play(self) -> dict[str, float]:
        """Each player counts once, however many games they played."""
        scored = (run for run, *_ in self.players.values() if not math.isnan(self.own_play(run)))
        kinds = _group(scored, lambda x: RANDOM_KEYS if x.simulated else "Participants' own play")
        return {name: fmean(map(self.own_play, runs)) for name, runs in kinds.items()}

    def _labels(self, records: Sequence[Record]) -> dict[Record, str]:
        """The method, its delay, any setting that was changed, and all else that differs."""
        encoders = {each.encoder: each.encoder_name for each in records if each.role == Role.TAUGHT}
        varied = [len(set(column)) > 1 for column in zip(*(x.setup for x in records), strict=True)]
        labels, changed = {}, {(run.method, key) for run in records for key in run.changed}
        for run in records:
            keys = sorted(key for method, key in changed if method == run.method)
            own = (f"{key} {run.settings.get(key, 'not set')}" for key in keys)
            parts = [run.method, *own, run.delay, *compress(run.setup, varied)]
            if run.encoder and len(encoders) > 1:
                parts.append(f"encoder {encoders[run.encoder]} {run.encoder}")
            label = ", ".join(filter(None, parts))
            labels[run] = f"{run.condition}: {label}" if run.condition else label
        more = distinctions({run: self._qualify(label, run) for run, label in labels.items()})
        for run in records:
            more[run] += [f"trainer {' '.join(run.habits)}"] if run.habits else []
            more[run] += [f"from {run.hide(run.began_from)}"] if run.began_from else []
            more[run] += ["no presses"] if run.unpressed else []
        return {run: self._qualify(", ".join([labels[run], *more[run]]), run) for run in records}

    def _place(self, record: Record) -> tuple[object, ...]:
        names = self.labels.get(record, ""), self.who(record), str(record.path)
        return record.role, *map(natural, names)

    def _qualify(self, text: str, record: Record) -> str:
        study = f"{record.study} / " if self._name_studies and record.study else ""
        return f"{study}{text}{' (simulated)' if record.simulated else ''}"


def distinctions(labels: Mapping[Record, str]) -> dict[Record, list[str]]:
    """For each run, the words that set its learner apart from the others' of its label."""
    found: dict[Record, list[str]] = {run: [] for run in labels}
    for traits_of in TRAITS:
        for group in _group(labels, lambda run: repr([labels[run], found[run]])).values():
            shared = set.intersection(*(set(traits_of(run)) for run in group))
            for run in group:
                if len(own := [each for each in traits_of(run) if each not in shared]) > MAX_NAMED:
                    own = [f"settings {hashlib.sha256(repr(own).encode()).hexdigest()[:6]}"]
                found[run] += own
    return found


def in_order(names: Iterable[str]) -> list[str]:
    """P2 comes before P10."""
    return sorted(sorted(names), key=natural)


def _group(records: Iterable[Record], key: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[key(record)].append(record)
    return dict(groups)
