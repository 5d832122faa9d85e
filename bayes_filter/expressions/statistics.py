"""Statistics of several values, each written once for a message's array and for a window.

Each is a few totals and a formula. Values are measured from an anchor, which is one of them. So
a large offset costs no precision, and a constant has exactly its own mean and a std of 0.
The same lines serve single numbers and arrays, and round the same way on both.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading


class NothingThere(Exception):
    """Nothing is wrong, but no value is left. For a message, the reading is then its `empty`."""


class TooFew(BadReading):
    """There are values, but not those that are needed."""


class Join(NamedTuple):
    """How terms become a total."""

    numbers: Callable[[float, float], float]
    arrays: np.ufunc
    neutral: float  # the term that changes no total


ADD = Join(operator.add, np.add, 0.0)


class Statistic(NamedTuple):
    terms: Callable[[Any, Any, Any], tuple[Any, ...]]  # of a value, the anchor and its place
    finish: Callable[..., Any]  # of the count, the anchor and each term's total
    join: Join = ADD
    needs: int = 1  # values


def choose(condition: Any, this: Any, otherwise: Any) -> Any:
    """`np.where`, without its cost on single numbers."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, this, otherwise)
    return this if condition else otherwise


def anchor_at(value: Any) -> Any:
    """Nothing can be measured from an infinity."""
    return choose(abs(value) < math.inf, value, 0.0)


def _itself(value: Any, anchor: Any, place: Any) -> tuple[Any, ...]:
    return (value,)


def _total(count: Any, anchor: Any, total: Any) -> Any:
    return total


def _square(value: Any, anchor: Any, place: Any) -> tuple[Any, ...]:
    return (value * value,)


def _root(count: Any, anchor: Any, squares: Any) -> Any:
    return np.sqrt(squares)


def _mean_terms(value: Any, anchor: Any, place: Any) -> tuple[Any, ...]:
    return (value - anchor,)


def _mean(count: Any, anchor: Any, offsets: Any) -> Any:
    # Dividing last is exact for whole numbers: three of five is 0.6 whatever the anchor.
    return choose(offsets == 0, anchor, (anchor * count + offsets) / count)


def _std_terms(value: Any, anchor: Any, place: Any) -> tuple[Any, ...]:
    offset = value - anchor
    return offset, offset * offset


def _std(count: Any, anchor: Any, offsets: Any, squares: Any) -> Any:
    return np.sqrt(abs(count * squares - offsets * offsets)) / count


def _slope_terms(value: Any, anchor: Any, place: Any) -> tuple[Any, ...]:
    offset = value - anchor
    return offset, offset * place, place, place * place


def _slope(count: Any, anchor: Any, offsets: Any, products: Any, places: Any, squares: Any) -> Any:
    slope = (count * products - places * offsets) / (count * squares - places * places)
    return choose(abs(slope) < math.inf, slope, math.nan)  # no line goes through an infinity


FROM_TOTALS = {
    "sum": Statistic(_itself, _total),
    "min": Statistic(_itself, _total, Join(min, np.minimum, math.inf)),
    "max": Statistic(_itself, _total, Join(max, np.maximum, -math.inf)),
    "norm": Statistic(_square, _root),
    "mean": Statistic(_mean_terms, _mean),
    "std": Statistic(_std_terms, _std, needs=2),
    "slope": Statistic(_slope_terms, _slope, needs=2),
}
SUMMARIES = (*FROM_TOTALS, "median")


def summarise(name: str, values: Floats) -> float:
    """One of the `SUMMARIES` of an array. NaNs are left out, but keep their places."""
    places = np.flatnonzero(values == values).astype(float) if name == "slope" else None
    if not len(values):
        if name == "sum":
            return 0.0
        raise NothingThere
    # These find a NaN if there is one, and on a few values cost a fifth of `min` and `max`.
    find = np.ndarray.argmax if name == "max" else np.ndarray.argmin
    if math.isnan(extreme := values.item(find(values))):
        if not len(values := values[values == values]):
            raise TooFew("none of the values is a number")
        extreme = values.item(find(values))
    if name in ("min", "max"):
        return float(extreme)
    if name == "median":
        return middle(np.sort(values))
    statistic, anchor = FROM_TOTALS[name], anchor_at(values.item(0))
    if len(values) < statistic.needs:
        raise TooFew(f"{name} needs two values")
    totals = map(np.add.reduce, statistic.terms(values, anchor, places))
    return float(statistic.finish(len(values), anchor, *totals))


def middle(ordered: Any) -> float:
    """The median of a sorted sequence."""
    half, odd = divmod(len(ordered), 2)
    return float(ordered[half] if odd else (ordered[half - 1] + ordered[half]) / 2)
