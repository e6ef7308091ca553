"""Who won: the conditions at equal teaching time, by games with learning off where possible."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median_high
from typing import NamedTuple

from tqdm import tqdm

from dtamer.runtime.errors import InputError, NeedsFlags, command_line
from dtamer.trainer.experiments.scoring import score
from dtamer.trainer.report.curves import SLACK, score_at
from dtamer.trainer.report.ranking import Measurement, Ranking, cautions, rank
from dtamer.trainer.report.records import OUTSIDE_A_STUDY, Record, Role
from dtamer.trainer.report.results import Condition, Results
from dtamer.trainer.report.studies import without_folders

WHOLE = 0.9  # of the time at which conditions are compared: a shorter run was cut short


class Standing(NamedTuple):
    title: str
    ranking: Ranking | None  # None unless two conditions have scores
    measure: str  # what it goes by, in words
    learning_off: dict[Record, float]
    warnings: list[str]


def standings(results: Results) -> Iterator[Standing]:
    """One for each group of conditions that are alike. The baselines are set against each."""
    groups = defaultdict(list)
    for condition in results.taught:
        groups[_group(condition.records[0])].append(condition)
    baselines = [condition for condition in results.conditions if condition not in results.taught]
    for title, taught in (groups or {"Baselines": []}).items():
        if conditions := taught + baselines:
            rivals = taught if len(taught) > 1 else conditions  # a brief baseline cuts no study
            yield _standing(title, conditions, _length(rivals))


def _group(run: Record) -> str:
    outside = "Simulated trainers" if run.simulated else OUTSIDE_A_STUDY
    who = run.study + " (simulated)" * run.simulated if run.study else outside
    return who + ", taught before" * bool(run.began_from) + ", no presses" * run.unpressed


def _length(conditions: Sequence[Condition]) -> float:
    """In a study all were to teach equally long, so it is the most that two conditions reach."""
    minutes = [[run.minutes for run in each.records] for each in conditions]
    if all(each.records[0].study for each in conditions):
        return min(sorted(map(max, minutes))[-2:])
    return min(map(median_high, minutes))


def _standing(title: str, conditions: Sequence[Condition], length: float) -> Standing:
    runs = {run: condition.label for condition in conditions for run in condition.records}
    whole = {run: label for run, label in runs.items() if run.minutes >= WHOLE * length}
    minute = min(run.minutes for run in whole)
    until = {run: minute if run.minutes > minute + SLACK else math.inf for run in whole}
    off, warnings = _learning_off(until) if len(set(whole.values())) > 1 else ({}, [])
    values = {run: off[run] if run in off else score_at(run, until[run]) for run in whole}
    repeats = Counter((label, run.participant) for run, label in whole.items())
    measurements = []
    for run, label in whole.items():
        is_known = run.participant not in ("", OUTSIDE_A_STUDY)
        subject = run.participant if is_known and repeats[label, run.participant] == 1 else run.path
        label += " (in training)" * bool(off and run not in off)
        if not math.isnan(values[run]):
            order = run.order if run.study else math.nan
            measurements.append(Measurement(label, str(subject), values[run], order))
    measure = f"score {'with learning off' if off else 'in training'} at minute {minute:.3g}"
    rankings = rank([(f"{title}: {measure}", measurements)])
    head_start = [run for run in runs if run.began_from]
    for what, named in [
        ("Cut short, and so not ranked", [run for run in runs if run not in whole]),
        ("Not ranked, with no finished game", [run for run in whole if math.isnan(values[run])]),
        ("Begun from demonstrations or a taught agent, and so kept apart", head_start),
        ("Given no presses, and so kept apart", [run for run in runs if run.unpressed]),
    ]:
        if named:
            warnings.append(f"{what}: {', '.join(run.name for run in named)}.")
    if min(until.values()) < math.inf:
        warnings.append(f"Runs that went on for longer count as they were at minute {minute:.3g}.")
    contest = next((each for each in rankings if len(each.ranks) > 1), None)
    return Standing(title, contest, measure, off, [*warnings, *cautions(rankings, "runs")])


def _learning_off(until: dict[Record, float]) -> tuple[dict[Record, float], list[str]]:
    """The score of each run at its minute, or of none and why. A baseline may lack one."""
    found = {}
    for run in tqdm(until, "Playing with learning off", unit="run", leave=False, disable=None):
        try:
            found[run] = score(run.path, until[run])
        except InputError as error:
            if run.role == Role.TAUGHT:
                cause = str(error)
                if isinstance(error, NeedsFlags):  # a report takes no --env
                    command = command_line(["dtamer", "evaluate", str(run.path), *error.flags])
                    cause = f"{error.cause}, first run {command}"
                tqdm.write(why := f"{run.path} could not be played with learning off: {cause}")
                why = run.hide(without_folders(why.replace(str(run.path), run.name)))
                return {}, [f"These are games of training, exploring included, as {why}."]
    return found, []
