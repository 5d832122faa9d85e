"""Statistics of several values, each written once for a message's array and for a window.

Each is a few totals and a formula. Values are measured from an anchor, which is one of them. So
a large offset costs no precision, and a constant has exactly its own mean and a std of 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading

_FEW = 64


class NothingThere(Exception):
    """Nothing is wrong, but no value is left. For a message, the reading is then its `empty`."""


class TooFew(BadReading):
    """There are values, but not those that are needed."""


class Statistic(NamedTuple):
    """`terms` takes the values, less the anchor if `is_anchored`, and what gives their places."""

    terms: Callable[[Floats, Callable[[], Floats]], tuple[Floats, ...]]
    finish: Callable[..., Any]  # of the count, the anchor and each term's total
    is_anchored: bool = False
    needs: int = 1  # values
    join: np.ufunc = np.add  # how terms become a total
    neutral: float = 0.0  # the value, at place 0, that changes no total

    def offsets(self, values: Floats, anchor: Any) -> Floats:
        return values - anchor if self.is_anchored else values


def choose(condition: Any, this: Any, otherwise: Any) -> Any:
    """`np.where`, without its cost on single numbers."""
    if isinstance(condition, np.ndarray):
        return np.where(condition, this, otherwise)
    return this if condition else otherwise


def anchor_at(value: Any) -> Any:
    """Nothing can be measured from an infinity."""
    return choose(abs(value) < math.inf, value, 0.0)


def _itself(values: Floats, _: object) -> tuple[Floats, ...]:
    return (values,)


def _total(count: Any, anchor: Any, total: Any) -> Any:
    return total


def _square(values: Floats, _: object) -> tuple[Floats, ...]:
    return (values * values,)


def _root(count: Any, anchor: Any, squares: Any) -> Any:
    return np.sqrt(squares)


def _mean(count: Any, anchor: Any, offsets: Any) -> Any:
    # Dividing last is exact for whole numbers: three of five is 0.6 whatever the anchor.
    return choose(offsets == 0, anchor, (anchor * count + offsets) / count)


def _std_terms(offsets: Floats, _: object) -> tuple[Floats, ...]:
    return offsets, offsets * offsets


def _std(count: Any, anchor: Any, offsets: Any, squares: Any) -> Any:
    return np.sqrt(abs(count * squares - offsets * offsets)) / count


def _slope_terms(offsets: Floats, get_places: Callable[[], Floats]) -> tuple[Floats, ...]:
    places = get_places()
    return offsets, offsets * places, places, places * places


def _slope(count: Any, anchor: Any, offsets: Any, products: Any, places: Any, squares: Any) -> Any:
    slope = (count * products - places * offsets) / (count * squares - places * places)
    return choose(abs(slope) < math.inf, slope, math.nan)  # no line goes through an infinity


FROM_TOTALS = {
    "sum": Statistic(_itself, _total),
    "min": Statistic(_itself, _total, join=np.minimum, neutral=math.inf),
    "max": Statistic(_itself, _total, join=np.maximum, neutral=-math.inf),
    "norm": Statistic(_square, _root),
    "mean": Statistic(_itself, _mean, is_anchored=True),
    "std": Statistic(_std_terms, _std, is_anchored=True, needs=2),
    "slope": Statistic(_slope_terms, _slope, is_anchored=True, needs=2),
}
SUMMARIES = (*FROM_TOTALS, "median")


def summarise(name: str, every: Floats) -> float:
    """One of the `SUMMARIES` of an array. NaNs are left out, but keep their places."""
    if not len(values := every):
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
        return _middle(np.sort(values))
    statistic, anchor = FROM_TOTALS[name], anchor_at(values.item(0))
    if len(values) < statistic.needs:
        raise TooFew(f"{name} needs two values")
    offsets = statistic.offsets(values, anchor)
    terms = statistic.terms(offsets, lambda: _places(every, len(values)))
    return float(statistic.finish(len(values), anchor, *map(_sum, terms)))


def element(index: int, values: Floats) -> float:
    if not -len(values) <= index < len(values) or math.isnan(value := values.item(index)):
        raise TooFew(f"there is no value at [{index}]")
    return value


def _sum(values: Floats) -> float:
    """On a few values, numpy takes longer to start than Python does to finish."""
    return sum(values.tolist()) if len(values) < _FEW else float(np.add.reduce(values))


def _places(values: Floats, count: int) -> Floats:
    """Of the `count` that are not NaN."""
    if count == len(values):
        return np.arange(float(count))
    return np.asarray((values == values).nonzero()[0], float)


def _middle(ordered: Floats) -> float:
    """The median of a sorted sequence."""
    half, odd = divmod(len(ordered), 2)
    return float(ordered[half] if odd else (ordered[half - 1] + ordered[half]) / 2)
