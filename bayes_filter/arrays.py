"""Names for the array types used everywhere, and a way to take an array in pieces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def slices(stop: int, width: int, start: int = 0) -> list[slice]:
    """From `start` to `stop`, at most `width` at a time."""
    return [slice(at, min(at + width, stop)) for at in range(start, stop, width)]
