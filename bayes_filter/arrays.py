"""Names for the array types used everywhere, and ways to take an array in pieces."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]


def ranges(firsts: Ints, counts: Ints) -> Ints:
    """first, first + 1, … for each, one range after another."""
    return (firsts - (counts.cumsum() - counts)).repeat(counts) + np.arange(counts.sum())  # type: ignore[no-any-return]


def slices(stop: int, width: int, start: int = 0) -> list[slice]:
    """From `start` to `stop`, at most `width` at a time."""
    return [slice(at, min(at + width, stop)) for at in range(start, stop, width)]
