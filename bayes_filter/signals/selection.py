"""The values that a path leads to in a message, narrowed by `where` and `sector`."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.errors import BadReading, ModelError, quote, unknown
from bayes_filter.labels import meaning
from bayes_filter.names import Labels
from bayes_filter.signals.paths import EVERY, Describe, Part, Path, getter, unsigned
from bayes_filter.signals.rangers import is_ranger
from bayes_filter.signals.sectors import Sector
from bayes_filter.signals.syntax import Name, parse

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
