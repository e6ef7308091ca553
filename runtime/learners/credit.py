"""Credit assignment: which steps a press was about."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError

Floats = NDArray[np.float64]

MAX_DELAY = 30.0  # seconds
PRESENCE = 15.0  # seconds after a press or an example, for which the person is taken to be there
BURST = 0.3  # seconds, within which a press that repeats the last is part of one verdict
PAUSE = 5.5  # seconds; a longer step means that teaching was paused
_PAPER = {"uniform": (0.2, 4.0), "gamma": (2.0, 0.28)}
_GAMMA_TAIL = 1e-4  # the mass that is cut off, so that a press credits finitely many steps


@dataclass(frozen=True, eq=False)
class Delay:
    """The distribution f_delay of the seconds from an event to the press that judges it."""

    name: str
    seconds: Floats
    cdf: Floats

    @property
    def shortest(self) -> float:
        return float(self.seconds[0])

    @property
    def longest(self) -> float:
        return float(self.seconds[-1])

    def weights(self, starts: Floats, ends: Floats, pressed: float | Floats) -> Floats:
        """The paper's importance weights, w = ∫ f_delay(t) dt from t_f − t_e to t_f − t_s."""
        return np.interp(pressed - starts, self.seconds, self.cdf) - np.interp(
            pressed - ends, self.seconds, self.cdf
        )


def parse_delay(text: str) -> Delay:
    """Read `uniform`, `gamma`, `uniform:LOW,HIGH` or `gamma:SHAPE,SCALE`."""
    family, _, numbers = "".join(str(text).lower().split()).partition(":")
    try:
        default = _PAPER[family]
        a, b = map(float, numbers.split(",")) if numbers else default
    except (KeyError, ValueError):
        raise InputError(
            f"cannot read the delay {text!r}: "
            "write uniform, gamma, uniform:LOW,HIGH or gamma:SHAPE,SCALE, in seconds"
        ) from None
    name = f"{family}:{a!r},{b!r}"
    if family == "uniform":
        if not 0 <= a < b <= MAX_DELAY:
            raise InputError(f"the delay {text!r} needs 0 <= LOW < HIGH <= {MAX_DELAY:g} seconds")
        return Delay(name, np.array([a, b]), np.array([0.0, 1.0]))
    if 0.1 <= a <= 100 and 0.001 <= b <= MAX_DELAY:
        x = np.linspace(0, a + 5 * math.sqrt(a) + 10, 8192)
        cdf = _gamma_cdf(a, x)
        keep = int(np.searchsorted(cdf, 1 - _GAMMA_TAIL)) + 1
        if x[keep - 1] * b <= MAX_DELAY:
            return Delay(name, x[:keep] * b, cdf[:keep])
    raise InputError(
        f"the delay {text!r} needs a SHAPE from 0.1 to 100 and a SCALE of 0.001 or more "
        f"that ends it within {MAX_DELAY:g} seconds"
    )


def _gamma_cdf(shape: float, x: Floats) -> Floats:
    """P(k, x) = Σ_n x^(k+n) e^(−x) / Γ(k+n+1)."""
    term = x**shape * np.exp(-x - math.lgamma(shape + 1))
    total = term.copy()
    for n in range(1, 2 * int(x[-1]) + 40):
        term = term * x / (shape + n)
        total += term
    return total
