"""One path's values in a message, with the rules for NaN and for rangers applied."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading
from bayes_filter.signals.paths import Part, Path, getter
from bayes_filter.signals.rangers import Ranger, is_ranger
from bayes_filter.signals.selection import Piece, Selection
from bayes_filter.signals.statistics import NothingThere

ADDING = ("sum", "mean", "std", "slope", "norm")  # one empty beam's +inf would spoil these


class Gatherer:
    """Its methods take a message, and raise `BadReading` or `NothingThere`.

    `use` is the function that the values are for, and `clip` asks for finite distances.
    """

    def __init__(
        self, path: Path, selection: Selection, *, has_empty: bool, use: str | None, clip: bool
    ) -> None:
        self._path, self._selection = path, selection
        self._has_empty, self._use, self._clip = has_empty, use, clip
        self._ranger = None
        if is_ranger(path):
            self._ranger = Ranger(path.types[-2], path.name, has_empty=has_empty)

    def pieces(self, message: Any) -> list[Piece]:
        try:
            return self._selection.pieces(message)
        except IndexError:
            if self._has_empty and not self._ranger:  # a scan that is cut short has not seen
                raise NothingThere from None
            raise BadReading(f"{self._path.name!r} is past the end of the array") from None

    def count(self, message: Any) -> int:
        """How many elements there are, of any type. NaNs and empty beams are left out."""
        if not self._path.is_number:
            return sum(len(values) for _, values, _ in self.pieces(message))
        numbers = self.numbers(message)
        return int(np.count_nonzero(numbers < np.inf if self._ranger else numbers == numbers))

    def keyed(self, message: Any) -> list[tuple[Any, Any]]:
        """Each value after its `key`."""
        pieces = self.pieces(message)
        return [pair for _, values, keys in pieces for pair in zip(keys, values, strict=True)]

    def numbers(self, message: Any) -> Floats:
        """The values. Some may be NaN, but not all, and there may be none."""
        pieces = self.pieces(message)
        if self._ranger:
            return self._distances(self._ranger, pieces)
        numbers = _joined([values for _, values, _ in pieces])
        if len(numbers) and _all_nan(numbers):
            raise self._not_a_number()
        return numbers

    def listed(self, message: Any) -> list[Any]:
        """The values in their own type, so that text and large integers stay exact."""
        if self._ranger:
            return self.numbers(message).tolist()  # type: ignore[no-any-return]
        values = [value for _, values, _ in self.pieces(message) for value in values]
        if values and all(value != value for value in values):
            raise self._not_a_number()
        return values

    def one(self, message: Any) -> Any:
        return only(self.listed(message))

    def shortcut(self, general: Callable[[Any], Any]) -> Callable[[Any], Any]:
        """For a path to one value with no `where`: read it directly, unless it needs `general`."""
        if self._path.is_byte:
            return general
        (*above, (name, index)), ranger = self._path.parts, self._ranger
        get, get_holder = getter([*above, Part(name)]), getter(above)

        def read(message: Any) -> Any:
            try:  # the last index is taken here, which saves a call for each element of a vector
                value = get(message) if index is None else get(message)[index]
            except IndexError:
                return general(message)
            if ranger:
                low, high = ranger.stated_limits(get_holder(message))
                return value if value > 0 and low <= value <= high else general(message)
            return value if value == value else general(message)

        return read

    def _not_a_number(self) -> BadReading:
        return BadReading(f"{self._path.name!r} is NaN, which is a fault of the sensor")

    def _distances(self, ranger: Ranger, pieces: list[Piece]) -> Floats:
        read = ranger.nearest if self._use == "min" else ranger.distances
        distances = _joined([read(holder, raw) for holder, raw, _ in pieces])
        if pieces and _all_nan(distances):
            for holder, raw, _ in pieces:
                ranger.require_no_return(holder, raw)
            raise NothingThere if self._has_empty else ranger.no_return(pieces[0][0])
        if (self._clip or self._use in ADDING) and np.isinf(distances).any():
            if self._use == "mean" and not (self._clip or (distances < np.inf).any()):
                return distances  # with nothing in range at all, the mean is +inf too
            distances = _joined([ranger.clipped(holder, raw) for holder, raw, _ in pieces])
            if self._use in ADDING:
                distances[distances == np.inf] = np.nan  # there is no maximum to stand for it
        return distances


def only(values: Any) -> Any:
    """The one value that a `where` has left."""
    if len(values) > 1:
        raise BadReading("several values match; add 'reduce'")
    if not len(values):
        raise NothingThere
    return values[0]


def _joined(arrays: list[Any]) -> Floats:
    return np.asarray(arrays[0] if len(arrays) == 1 else np.concatenate([[], *arrays]), float)


def _all_nan(numbers: Floats) -> bool:
    if len(numbers) and (first := numbers.item(0)) == first:  # the usual case needs no more
        return False
    return bool(np.isnan(numbers).all())
