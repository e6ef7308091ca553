"""A simulated trainer's habits, as they are written after its name: `coach,delay=1.2,drawn`."""

import math
import random

from dtamer.runtime.errors import InputError

DRAWN = "drawn"
LIMITS = {
    "delay": (0, 10),
    "spread": (0, 1),
    "rate": (1, 300),
    "skip": (0, 1),
    "wrong": (0, 1),
    "bias": (-1, 1),
    "bursts": (0, 0.9),
    "absence": (0, 0.9),
    "takeovers": (0, 1),
}


def split_name(name: str) -> tuple[str, list[str]]:
    """The trainer, which may be a path with commas in it, and its habits."""
    end = name.rfind(".onnx") + 1
    first, *habits = (part.strip() for part in name[end:].split(","))
    if not end and (first == DRAWN or "=" in first):
        return "", [first, *habits]
    return name[:end] + first, habits


def read_habits(written: list[str], seed: int) -> dict[str, float]:
    """Those that are given hold over those that are drawn."""
    habits: dict[str, float] = {}
    for part in (part for part in written if part != DRAWN):
        key, _, text = (word.strip() for word in part.partition("="))
        if key not in LIMITS:
            raise InputError(
                f"a simulated trainer has no habit {key!r}: write {DRAWN}, "
                f"or KEY=NUMBER, as in delay=1.2, with one of {', '.join(LIMITS)}"
            )
        low, high = LIMITS[key]
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high or habits.setdefault(key, value) != value:
            raise InputError(f"the trainer has {part}: give {key} one number, {low} to {high}")
    return (draw_habits(seed) if DRAWN in written else {}) | habits


def draw_habits(seed: int) -> dict[str, float]:
    """One person's. docs/simulated.md gives the source of each range."""
    draw = random.Random(f"person {seed}")
    return {
        "delay": math.exp(draw.triangular(math.log(0.5), math.log(2.4), math.log(0.8))),
        "spread": draw.uniform(0.3, 0.56),
        "rate": draw.triangular(12, 108, 108),
        "wrong": draw.uniform(0.02, 0.08),
        "bias": draw.uniform(-0.7, 0.7),
        "bursts": draw.choice((0, 0.5)),
        "absence": draw.uniform(0.02, 0.15),
    }
