"""The runs of one task, grouped by condition and by who taught them."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress

from natsort import natsort_keygen, ns

from dtamer.trainer.report import curves
from dtamer.trainer.report.curves import Curve
from dtamer.trainer.report.published import EXPERT, PUBLISHED
from dtamer.trainer.report.records import Record, Role

natural = natsort_keygen(alg=ns.IGNORECASE)


def in_order(names: Iterable[str]) -> list[str]:
    """P2 comes before P10."""
    return sorted(sorted(names), key=natural)


@dataclass(frozen=True, eq=False)
class Condition:
    label: str
    records: list[Record]
    score: Curve
    press_rate: Curve
    praise: Curve

    @property
    def taught(self) -> bool:
        return self.records[0].role == Role.TAUGHT


class Results:
    """People and simulated trainers are never pooled, nor two studies, encoders or setups."""

    def __init__(self, records: Sequence[Record]) -> None:
        self.records = records
        self.published = PUBLISHED.get(records[0].task, ())
        self.expert = next((q.score for q in self.published if q.name == EXPERT), math.nan)
        taught = [record for record in records if record.role == Role.TAUGHT]
        self.simulated = sum(record.simulated for record in taught)
        self.by_people = len(taught) - self.simulated
        self._name_studies = len({record.study for record in records} - {""}) > 1
        self._encoders = {record.encoder: record.encoder_name for record in taught}
        setups = [record.setup for record in records if record.role != Role.PLAYED and record.setup]
        self._varied = [len(set(column)) > 1 for column in zip(*setups, strict=True)]

        grouped = defaultdict(list)
        played: dict[tuple[str, bool], list[float]] = defaultdict(list)
        for record in sorted(records, key=self._place):
            if record.role == Role.PLAYED:
                played[self.who(record), record.simulated] += record.games[:, 1].tolist()
            else:
                grouped[self.label(record)].append(record)
        self.conditions = [
            Condition(label, group, curves.score_curve(group), *curves.press_curves(group))
            for label, group in grouped.items()
        ]
        players = sorted(played, key=lambda player: natural(player[0]))
        self.hand_games = {player: played[player] for player in players if played[player]}
        self.participants: dict[str, list[Record]] = {}
        for record in sorted(taught, key=lambda each: (natural(self.who(each)), self._place(each))):
            self.participants.setdefault(self.who(record), []).append(record)

    def label(self, record: Record) -> str:
        parts = [record.method, record.delay, *compress(record.setup, self._varied)]
        if record.encoder and len(self._encoders) > 1:
            parts.append(f"encoder {self._encoders[record.encoder]} {record.encoder}")
        label = ", ".join(filter(None, parts))
        return self._qualify(f"{record.condition}: {label}" if record.condition else label, record)

    def who(self, record: Record) -> str:
        return self._qualify(record.participant, record)

    def own_play(self, record: Record) -> float:
        """The mean of the games that this run's trainer played by hand."""
        games = self.hand_games.get((self.who(record), record.simulated))
        return statistics.fmean(games) if games else math.nan

    def mean_own_play(self) -> dict[str, float]:
        """Each player counts once, however many games they played."""
        means = defaultdict(list)
        for (_, simulated), games in self.hand_games.items():
            name = "Random keys (simulated play)" if simulated else "Participants' own play"
            means[name].append(statistics.fmean(games))
        return {name: statistics.fmean(values) for name, values in means.items()}

    def _place(self, record: Record) -> tuple[object, ...]:
        names = self.label(record), self.who(record), str(record.path)
        return record.role.value, *map(natural, names)

    def _qualify(self, text: str, record: Record) -> str:
        study = f"{record.study} / " if self._name_studies and record.study else ""
        return f"{study}{text}{' (simulated)' if record.simulated else ''}"
