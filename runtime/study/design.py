"""Which conditions each participant gets, and in which order."""

from collections.abc import Iterable

import numpy as np

BETWEEN, WITHIN = "between", "within"


def assign(conditions: Iterable[str], design: str, seed: int, number: int) -> list[str]:
    """Permuted blocks: each sequence comes once in every round, in an order that the seed sets."""
    names = sorted(conditions)
    rows = williams(len(names)) if design == WITHIN else [[k] for k in range(len(names))]
    block, place = divmod(number - 1, len(rows))
    row = rows[np.random.default_rng([seed, block]).permutation(len(rows))[place]]
    return [names[k] for k in row]


def williams(count: int) -> list[list[int]]:
    """Williams's design: each comes equally often in each place, and just after each other one.

    That takes one Latin square if `count` is even, and its mirror image too if it is odd.
    """
    first = [(k + 1) // 2 if k % 2 else -(k // 2) for k in range(count)]  # 0, 1, −1, 2, −2
    rows = [[(k + shift) % count for k in first] for shift in range(count)]
    return rows + [row[::-1] for row in rows] * (count % 2)
