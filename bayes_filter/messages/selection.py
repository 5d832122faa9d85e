"""The values that a path leads to in a message, narrowed by `where` and `sector`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError, quote, unknown
from bayes_filter.expressions.parser import Name, parse
from bayes_filter.expressions.paths import EVERY, Describe, Part, Path, getter, unsigned
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.ranges import Ranger, Sector, is_ranger
from bayes_filter.names import Labels, meaning

# The message that holds some values, those values, and the `key` of each if one was asked for.
Piece = tuple[Any, Any, Any]

_INTEGER = re.compile(r"(u?)int(\d+)")


class _Neighbour(NamedTuple):
    """A field that is read along with the value: a `where` condition, or the `key`."""

    get: Callable[[Any], Any]
    parallel: bool  # an array beside the value's own, as in JointState
    wanted: Labels | None  # None for the key


class Selection:
    def __init__(
        self,
        path: Path,
        describe: Describe,
        where: Mapping[str, str],
        key: str | None = None,
        sector: Sector | None = None,
    ) -> None:
        self._path, self._has_key, self._sector = path, bool(key), sector
        self._neighbours: list[list[_Neighbour]] = [[] for _ in path.parts]  # at each depth
        for text, wanted in [*where.items(), *([(key, None)] if key else [])]:
            self._add_neighbour(text, wanted, describe)
        # Where the rest of the path is plain fields, as after `points[*]`, it is read in one go.
        self._rests = [
            getter(path.parts[depth:])
            if all(part.pick is None for part in path.parts[depth:])
            and not (any(self._neighbours[depth:]) or key or path.is_byte or is_ranger(path))
            else None
            for depth in range(1, len(path.parts))
        ]

    def _add_neighbour(self, text: str, wanted: str | None, describe: Describe) -> None:
        path = self._path
        if (depth := depth_beside(path, text, describe)) is None:
            raise not_beside(path, text, describe)
        beside = Path(_parts(text), path.types[depth], describe)
        beside.require_value()
        if wanted is not None:
            _require_possible(beside, text, wanted)
        if beside.is_several and not (
            len(beside.parts) == 1 and depth == len(path.parts) - 1 and path.parts[-1].pick == EVERY
        ):
            raise ModelError(f"{text!r} must be a single value, or an array beside one")
        if any(part.pick not in (None, EVERY) for part in beside.parts):
            raise ModelError(f"{text!r} must be a field, not an element of an array")
        labels = None if wanted is None else Labels([wanted])
        self._neighbours[depth].append(_Neighbour(_plain_getter(beside), beside.is_several, labels))

    def pieces(self, message: Any) -> list[Piece]:
        """Each array's values are left whole, since a scan has thousands.

        Raises IndexError if there are none because an index is past the end of its array.
        """
        pieces: list[Piece] = []
        if not self._collect(message, 0, None, pieces) and not pieces:
            raise IndexError
        return pieces

    def _collect(self, item: Any, depth: int, key: Any, pieces: list[Piece]) -> bool:
        """Add the pieces under `item`, and say whether every index on the way was there."""
        parallel = []
        for neighbour in self._neighbours[depth]:
            if neighbour.parallel:
                parallel.append(neighbour)
            elif neighbour.wanted is None:
                key = neighbour.get(item)
            elif neighbour.wanted.find(neighbour.get(item)) is None:
                return True
        name, pick = self._path.parts[depth]
        found = getattr(item, name)
        if pick is None:
            found = [found]
        elif isinstance(pick, int):
            if not -len(found) <= pick < len(found):
                return False
            found = [found[pick]]
        elif pick is not EVERY:
            found = found[pick]

        if depth < len(self._rests):
            if rest := self._rests[depth]:
                pieces.append((None, list(map(rest, found)), None))
                return True
            whole = True
            for child in found:
                whole &= self._collect(child, depth + 1, key, pieces)
            return whole
        if self._path.is_byte:
            found = [unsigned(byte) for byte in found]
        if parallel or self._has_key:
            pieces.append(self._labelled(item, found, key, parallel))
        elif self._sector:
            pieces.append((item, np.asarray(found).take(self._places(item, found)), None))
        else:
            pieces.append((item, found, None))
        return True

    def _places(self, holder: Any, values: Any) -> Any:
        if not self._sector:
            return range(len(values))
        if len(values) != len(holder.ranges):
            raise BadReading(f"the scan's {self._path.name!r} are not one for each beam")
        return self._sector.beams(holder)

    def _labelled(self, holder: Any, values: Any, key: Any, parallel: list[_Neighbour]) -> Piece:
        """The values that the arrays beside them allow, with their keys."""
        places, keys = self._places(holder, values), [key] * len(values)
        for neighbour in parallel:
            labels, wanted = neighbour.get(holder), neighbour.wanted
            places = [place for place in places if place < len(labels)]
            if wanted is None:
                keys = labels
            else:
                places = [place for place in places if wanted.find(labels[place]) is not None]
        return holder, [values[place] for place in places], [keys[place] for place in places]


def depth_beside(path: Path, text: str, describe: Describe) -> int | None:
    """The level of a path that has the field `text`: next to the value, or else further out."""
    name = _parts(text)[0].name
    levels = reversed(range(len(path.parts)))
    return next((depth for depth in levels if name in describe(path.types[depth])), None)


def not_beside(path: Path, text: str, describe: Describe) -> ModelError:
    holder = path.types[-2]
    return ModelError(f"in {holder}, {unknown('field', text, describe(holder))}")


def _parts(text: str) -> tuple[Part, ...]:
    if not isinstance(tree := parse(text), Name):
        raise ModelError(f"{quote(text)} must be a field, such as header.frame_id")
    return tree.parts


def _plain_getter(path: Path) -> Callable[[Any], Any]:
    get = getter(path.parts)
    if not path.is_byte:
        return get
    if path.is_several:
        return lambda item: [unsigned(byte) for byte in get(item)]
    return lambda item: unsigned(get(item))


def _require_possible(path: Path, text: str, wanted: str) -> None:
    """Refuse a `where` that asks a field for a value that its type cannot hold."""
    if not path.is_number:
        return
    number = meaning(wanted)
    possible, holds = not isinstance(number, str), "a number"
    if span := _whole_numbers(path.type):
        possible = not isinstance(number, str) and span[0] <= number <= span[1] and not number % 1
        holds = "true or false" if span[1] == 1 else f"a whole number from {span[0]} to {span[1]}"
    if not possible:
        advice = "; 'where' tests only for equality, so compare in 'field', as in count(ranges < 1)"
        raise ModelError(
            f"where: {text!r} is {holds}, so it can never be {quote(wanted)}"
            + advice * any(sign in str(wanted) for sign in "<>=!"),
            "where",
        )


def _whole_numbers(primitive: str) -> tuple[int, int] | None:
    """The least and the greatest value of a type that holds only whole numbers."""
    if primitive in ("bool", "boolean"):
        return 0, 1
    if primitive in ("byte", "octet", "char"):
        return 0, 255
    if not (match := _INTEGER.fullmatch(primitive)):
        return None
    count = 1 << int(match[2])
    return (0, count - 1) if match[1] else (-count // 2, count // 2 - 1)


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
