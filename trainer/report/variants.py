"""Telling apart runs that share a label, but were not taught with the same learner."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping

from dtamer.runtime.encoders.encoder import VECTOR
from dtamer.trainer.report.records import Record

# Each is compared only among the runs that agree in those before it.
TRAITS: list[Callable[[Record], list[str]]] = [
    lambda run: [run.method],
    lambda run: [f"version {run.version}"],
    lambda run: [f"{name} {value}" for name, value in sorted(run.settings.items())],
    lambda run: [f"encoder {run.encoder or VECTOR}"],
]
MAX_NAMED = 3  # settings in a label; more are given as one hash


def distinctions(labels: Mapping[Record, str]) -> dict[Record, list[str]]:
    """For each run, the words that set it apart from the others of its label."""
    found: dict[Record, list[str]] = {record: [] for record in labels}
    for traits_of in TRAITS:
        groups: dict[object, dict[Record, list[str]]] = defaultdict(dict)
        for record, label in labels.items():
            groups[label, *found[record]][record] = traits_of(record)
        for group in groups.values():
            shared = set.intersection(*map(set, group.values()))
            for record, traits in group.items():
                found[record] += _shortened([each for each in traits if each not in shared])
    return found


def _shortened(settings: list[str]) -> list[str]:
    if len(settings) <= MAX_NAMED:
        return settings
    return [f"settings {hashlib.sha256(repr(settings).encode()).hexdigest()[:6]}"]
