"""A column as its distinct values, so that each is looked at only once."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.errors import DataError

SHORT = 32  # rows, up to which Python's loops cost less than numpy's calls


def factorise(values: Any) -> tuple[list[Any], Ints]:
    """Values that cover a column, perhaps with some to spare, and each row's place among them."""
    if hasattr(values, "cat"):  # pandas has done it; it marks the missing as -1
        distinct = [*values.cat.categories, None]
        return distinct, values.cat.codes.to_numpy().astype(np.int64) % len(distinct)
    if hasattr(values, "dtype") and len(values) > SHORT:
        array = np.asarray(values)
        if array.dtype == bool:
            return [False, True], array.view(np.uint8)
        if array.dtype.kind in "iuf":
            return _factorise_numbers(array)
    items = values.tolist() if hasattr(values, "tolist") else values
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
    except TypeError:
        raise DataError("expected one value in each row") from None
    return list(places), np.fromiter(map(places.__getitem__, items), np.int64, len(items))


def _factorise_numbers(array: Array) -> tuple[list[Any], Ints]:
    """A few whole numbers need no sorting, even as floats with NaN for the missing."""
    low, high = np.fmin.reduce(array).item(), np.fmax.reduce(array).item()
    if -1024 < low <= high < 1024 and high - low < 256:
        if array.dtype.kind != "f":
            whole = array.astype(np.int64, copy=False)
            return list(range(low, high + 1)), whole - low if low else whole
        filled = np.fmin(array, high + 1)
        if ((whole := filled.astype(np.int64)) == filled).all():
            return [*np.arange(low, high + 1).tolist(), np.nan], whole - int(low)
    unique = np.unique(array)
    return unique.tolist(), unique.searchsorted(array)
