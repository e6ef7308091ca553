"""A learner's values for the named actions, as shares that a person can read."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

SHARPNESS = 4.0


def shares(values: ArrayLike) -> NDArray[np.float64]:
    """softmax(4 v / max(1, |v|)). Values that are alike, as an untaught head's are, share alike."""
    finite = np.nan_to_num(np.asarray(values, float))
    weights = np.exp(SHARPNESS * finite / max(1.0, np.abs(finite).max()))
    return weights / weights.sum()
