"""Squared distances from one state to many, in a single product.

A state s is kept as (s, |s|², 1), whose product with the probe (−2 x, 1, |x|²) is |x − s|².
"""

import numpy as np

from dtamer.runtime.learners.interface import Array


class Point:
    """A state `x`, in both forms."""

    def __init__(self, x: Array) -> None:
        self.kept = np.empty(len(x) + 2, np.float32)
        self.kept[:-2], self.kept[-2], self.kept[-1] = x, (length := x.dot(x)), 1
        self.x, self.probe = x, -2 * self.kept
        self.probe[-2], self.probe[-1] = 1, length
