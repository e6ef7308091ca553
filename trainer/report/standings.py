"""Who won: the conditions ranked by their last scores, with what to beware of."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from dtamer.trainer.report.curves import final_score
from dtamer.trainer.report.intervals import FEW
from dtamer.trainer.report.ranking import Ranking, Sample, rank
from dtamer.trainer.report.records import OUTSIDE_A_STUDY, Record
from dtamer.trainer.report.results import Condition, Results

WHOLE = 0.9  # of the study's minutes, or else its condition's longest: a shorter run was cut short


@dataclass(frozen=True)
class Standing:
    ranking: Ranking
    warnings: list[str]


def standings(results: Results) -> list[Standing]:
    """One for each study, for other people and for other simulated trainers.

    The baselines are set against each.
    """
    groups: dict[str, list[Condition]] = {}
    for condition in results.conditions:
        if condition.taught:
            groups.setdefault(_group(condition.records[0]), []).append(condition)
    baselines = [condition for condition in results.conditions if not condition.taught]
    found = []
    for title, taught in (groups or {"Baselines": []}).items():
        if conditions := taught + baselines:
            rankings = rank([(title, list(map(_sample, conditions)))])
            warnings = [*cautions(rankings, "runs"), *_gaps(conditions)]
            found.append(Standing(rankings[0] if rankings else Ranking(title, [], []), warnings))
    return found


def cautions(rankings: Sequence[Ranking], unit: str) -> Iterator[str]:
    if few := [count for ranking in rankings if (count := ranking.too_few())]:
        yield (
            f"Too few {unit}: as few as {min(few)} for a mean or a difference. With fewer than "
            f"{FEW}, an interval is wide, and may miss well over 5% of the time if the values "
            "are skewed or fall into two groups. A difference that is not clear may still be large."
        )
    if any(ranking.has_odd_ones() for ranking in rankings):
        yield (
            "A paired difference leaves out those with a value in only one of its two "
            "conditions, so it may not equal the difference of the means."
        )
    if any(ranking.is_unbalanced() for ranking in rankings):
        yield (
            "The order is not balanced: one condition came before another more often than after "
            "it, so their difference includes any effect of practice or fatigue."
        )


def _gaps(conditions: Sequence[Condition]) -> Iterator[str]:
    short = unscored = 0
    for condition in conditions:
        longest = max(record.minutes for record in condition.records)
        scored = [record for record in condition.records if len(record.games)]
        short += sum(record.minutes < WHOLE * (_planned(record) or longest) for record in scored)
        unscored += len(condition.records) - len(scored)
    if short:
        yield (
            f"Runs that were cut short: {short}. Each counts with the score that it had when it "
            "stopped."
        )
    if unscored:
        yield f"Runs left out, as they have no finished game: {unscored}."


def _planned(record: Record) -> float | None:
    """The minutes of teaching in its study."""
    people = record.source.participants if record.source else []
    return people[0].protocol["minutes"] if people else None


def _group(record: Record) -> str:
    if record.study:
        return record.study + " (simulated)" * record.simulated
    return "Simulated trainers" if record.simulated else OUTSIDE_A_STUDY


def _sample(condition: Condition) -> Sample:
    """A run is known by its participant, or its simulated trainer and seed, if that is enough."""
    scored = [record for record in condition.records if len(record.games)]
    names = {record.participant for record in scored} - {"", OUTSIDE_A_STUDY}
    runs: dict[Hashable, Record] = {
        record.participant if len(names) == len(scored) else record: record for record in scored
    }
    return Sample(
        condition.label,
        {who: final_score(record) for who, record in runs.items()},
        {who: record.order for who, record in runs.items() if record.study},
    )
