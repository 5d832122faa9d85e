"""The values that a path leads to in a message, narrowed by `where` and named by `key`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, compress, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError, quote, unknown
from bayes_filter.expressions.parser import EVERY, Name, Part, parse
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.adapter import Adapter, FieldReader, Piece, Use, Warn
from bayes_filter.messages.clouds import POINT_CLOUD, CloudAdapter
from bayes_filter.messages.frames import Mountings
from bayes_filter.messages.images import IMAGE, ImageAdapter
from bayes_filter.messages.paths import Describe, FieldPath, Member, getter
from bayes_filter.messages.ranges import LASER_SCAN, RANGE, RangeAdapter, ScanAdapter
from bayes_filter.messages.source import Source, Wanted
from bayes_filter.names import Labels, meaning

ADAPTERS: dict[str, type[Adapter]] = {
    LASER_SCAN: ScanAdapter,
    RANGE: RangeAdapter,
    POINT_CLOUD: CloudAdapter,
    IMAGE: ImageAdapter,
}

Tags = list[Any]  # lists or arrays that are as long as some messages or values, and follow them


class RuledOut(Exception):
    """A `where` rules out the whole message, as another sender's. That is no reading at all."""


class MessageTypes:
    """Message types as one source sees them: as they are defined, and as adapted."""

    def __init__(
        self,
        source: Source,
        describe: Describe,
        mountings: Mountings | None = None,
        warn: Warn | None = None,
    ) -> None:
        self.source, self._describe = source, describe
        mountings = mountings or Mountings()
        self._adapters = {name: kind(source, mountings, warn) for name, kind in ADAPTERS.items()}

    def describe(self, message_type: str) -> Mapping[str, Member]:
        return ADAPTERS.get(message_type, Adapter).members(self._describe(message_type))

    def path(self, text: str, message_type: str) -> FieldPath:
        return FieldPath(_parts(text), message_type, self.describe)

    def field(self, path: FieldPath, use: Use | None = None) -> FieldReader:
        adapter = self._adapters.get(path.types[-2])
        return adapter.field(path, use or Use()) if adapter else FieldReader(path)

    def level_with(self, path: FieldPath, text: str) -> int | None:
        """The level of a path that has the field `text`: next to the value, or else further out."""
        name = _parts(text)[0].name
        levels = reversed(range(len(path.parts)))
        return next((level for level in levels if name in self.describe(path.types[level])), None)

    def not_beside(self, path: FieldPath, text: str) -> ModelError:
        holder = path.types[-2]
        return ModelError(
            f"in {holder}, {unknown('field', text, self.describe(holder))}; "
            "for a field in an array below, give its path, as in results[*].hypothesis.class_id"
        )


@dataclass
class _Level:
    """One part of a path, and what is read beside it from the message that has that part."""

    get: Callable[[Any], Any]
    pick: int | slice | None
    conditions: list[Callable[[list[Any]], list[bool]]] = field(default_factory=list)
    key: Selection | None = None


class Selection:
    """Goes down a path one level at a time, with all the messages of that level together.

    The methods that take a message raise `BadReading`, `NothingThere` or `RuledOut`.
    """

    def __init__(
        self,
        path: FieldPath,
        types: MessageTypes,
        use: Use | None = None,
        where: Mapping[str, Wanted] | None = None,
        key: str | None = None,
    ) -> None:
        self.path, self.field, self._types = path, types.field(path, use), types
        self._levels = [_Level(attrgetter(name), pick) for name, pick in path.attributes]
        # Arrays beside the value's own, as in JointState: each with its test, or None for the key.
        self._parallel: list[tuple[FieldReader, Callable[[Any], bool] | None]] = []
        self._filters: list[Callable[[Any], bool]] = []  # the conditions on the whole message
        for text, wanted in (where or {}).items():
            self._add_neighbour(text, wanted)
        if key:
            self._add_neighbour(key, None)
        has_one_holder = not (where or key or any(p.pick is not None for p in path.parts[:-1]))
        self._get_holder = getter(path.attributes[:-1]) if has_one_holder else None

    def count(self, message: Any) -> int:
        """How many elements there are, of any type. NaNs and empty beams are left out."""
        if not self.path.is_number:
            return sum(len(values) for _, values in self._pieces(message, []))
        numbers = self.numbers(message)
        counted = numbers < np.inf if self.field.is_distance else numbers == numbers
        return int(np.count_nonzero(counted))

    def numbers(self, message: Any) -> Floats:
        """The values. Some may be NaN, but not all, and there may be none."""
        return self.field.numbers(self._pieces(message, []))

    def listed(self, message: Any) -> list[Any]:
        """The values in their own type, so that text and large integers stay exact."""
        if self.field.is_distance:
            return self.numbers(message).tolist()  # type: ignore[no-any-return]
        values = _chained(self._pieces(message, []))
        if values and all(value != value for value in values):
            raise self.field.not_a_number()
        return values

    def one(self, message: Any) -> Any:
        return only(self.listed(message))

    def keyed(self, message: Any) -> list[tuple[Any, Any]]:
        """Each value after its `key`."""
        tags: Tags = []
        values = _chained(self._pieces(message, tags))
        return list(zip(tags[0], values, strict=True))

    def across(self, messages: list[Any]) -> Tags:
        """For the values of many messages: each one's message by number, its key if any, and it."""
        tags = [np.arange(len(messages))]
        pieces, _ = self._descend(messages, tags)
        return [*tags, _chained(pieces)]

    def of_each(self, messages: list[Any]) -> list[Any]:
        """The one value in each of many messages, for a path through no array."""
        if self.field.is_plain_value:
            return list(map(getter(self.path.attributes), messages))
        return self.across(messages)[-1]  # type: ignore[no-any-return]

    def _add_neighbour(self, text: str, wanted: Wanted | None) -> None:
        """A field that is read along with the value: a `where`, or with no `wanted`, the key."""
        path, types = self.path, self._types
        if (level := types.level_with(path, text)) is None:
            raise types.not_beside(path, text)
        beside = types.path(text, path.types[level])
        beside.require_value()
        matches = None if wanted is None else _matcher(beside, text, wanted)
        pick, own_pick = beside.parts[0].pick, path.parts[-1].pick
        if len(beside.parts) == 1 and level == len(path.parts) - 1 and None not in (pick, own_pick):
            if not pick == own_pick == EVERY:
                raise ModelError(f"{text!r} must be a single value, or a whole array beside one")
            self._parallel.append((types.field(beside), matches))
        elif matches:
            self._levels[level].conditions.append(_condition(Selection(beside, types), matches))
            if all(part.pick is None for part in (*path.parts[:level], *beside.parts)):
                get_holder = getter([*path.attributes[:level], *beside.attributes[:-1]])
                get = types.field(beside).values
                self._filters.append(lambda message: matches(get(get_holder(message))[0]))
        elif any(part.pick is not None for part in beside.parts):
            raise ModelError(f"{text!r} must be a single value, or a whole array beside one")
        else:
            self._levels[level].key = Selection(beside, types)

    def _pieces(self, message: Any, tags: Tags) -> list[Piece]:
        """Each array's values are left whole, since a scan has thousands."""
        if self._get_holder:
            holder = self._get_holder(message)
            try:
                return [(holder, self.field.values(holder))]
            except IndexError:
                pass
        else:
            pieces, has_every_index = self._descend([message], tags)
            if not (pieces or all(admits(message) for admits in self._filters)):
                raise RuledOut
            if pieces or has_every_index:
                return pieces
        if self._types.source.empty is not None and not self.field.is_distance:
            raise NothingThere  # but a scan that is cut short has not seen open space
        raise BadReading(f"{self.path.name!r} is past the end of the array")

    def _descend(self, items: list[Any], tags: Tags) -> tuple[list[Piece], bool]:
        """The pieces under these messages, and whether every index on the way was there.

        `tags` starts with an entry for each message, and ends with one for each value. The keys
        are added to it.
        """
        has_every_index = True
        for level in self._levels:
            for condition in level.conditions:
                kept = condition(items)
                items = list(compress(items, kept))
                if tags:
                    _repeat(tags, kept)
            if level.key:
                tags.append(level.key.of_each(items))
            if level is self._levels[-1]:
                break
            items = list(map(level.get, items))
            if isinstance(pick := level.pick, int):
                items = [array[pick : pick + 1 or None] for array in items]
                has_every_index &= all(items)
            elif pick is not None and pick is not EVERY:
                items = [array[pick] for array in items]
            if pick is not None:
                if tags:
                    _repeat(tags, list(map(len, items)))
                items = list(chain.from_iterable(items))
        if self.field.is_plain_value:
            return [(None, list(map(self.field.whole, items)))] * bool(items), has_every_index

        pieces, lengths = [], []
        keys: list[Any] = []
        for holder in items:
            try:
                values, own_keys = self._beside_parallel(holder, self.field.values(holder))
            except IndexError:
                has_every_index = False
                lengths.append(0)
                continue
            pieces.append((holder, values))
            lengths.append(len(values))
            keys.extend(own_keys)
        _repeat(tags, lengths)
        if any(matches is None for _, matches in self._parallel):
            tags.append(keys)
        return pieces, has_every_index

    def _beside_parallel(self, holder: Any, values: Any) -> tuple[Sequence[Any], Sequence[Any]]:
        """The values that the arrays beside them allow, and their keys."""
        if not self._parallel:
            return values, ()
        arrays = [(beside.values(holder), matches) for beside, matches in self._parallel]
        places: Any = range(min(len(values), *(len(array) for array, _ in arrays)))
        keys: Any = None
        for array, matches in arrays:
            if matches is None:
                keys = array
            elif isinstance(array, np.ndarray):  # a cloud's is long, but has few different values
                places = np.asarray(places, int)
                wanted = list(filter(matches, np.unique(array).tolist()))
                places = places[np.isin(array[places], wanted)]
            else:
                places = [place for place in places if matches(array[place])]
        return _take(values, places), () if keys is None else _take(keys, places)


def only(values: Any) -> Any:
    """The one value that a `where` has left."""
    if len(values) > 1:
        raise BadReading("several values match; add 'reduce'")
    if not len(values):
        raise NothingThere
    return values[0]


def _chained(pieces: list[Piece]) -> list[Any]:
    if len(pieces) == 1:
        return list(pieces[0][1])
    return list(chain.from_iterable([values for _, values in pieces]))


def _take(array: Any, places: Any) -> Any:
    if isinstance(places, np.ndarray) and isinstance(array, np.ndarray):
        return array[places]
    return [array[place] for place in places]


def _repeat(tags: Tags, counts: Sequence[int]) -> None:
    for place, tag in enumerate(tags):
        if isinstance(tag, np.ndarray):
            tags[place] = tag.repeat(np.array(counts, int))
        else:
            tags[place] = list(chain.from_iterable(map(repeat, tag, counts)))


def _parts(text: str) -> tuple[Part, ...]:
    if not isinstance(tree := parse(text), Name):
        raise ModelError(f"{quote(text)} must be a field, such as header.frame_id")
    return tree.parts


def _condition(
    beside: Selection, matches: Callable[[Any], bool]
) -> Callable[[list[Any]], list[bool]]:
    """Which of some messages have a value there that matches."""
    if all(part.pick is None for part in beside.path.parts):
        return lambda messages: list(map(matches, beside.of_each(messages)))

    def has_any(messages: list[Any]) -> list[bool]:
        owners, values = beside.across(messages)
        matching = set(compress(owners.tolist(), map(matches, values)))
        return [number in matching for number in range(len(messages))]

    return has_any


def _matcher(path: FieldPath, text: str, wanted: Wanted) -> Callable[[Any], bool]:
    """Whether a value means the one that is wanted, or one of several."""
    choices = [wanted] if isinstance(wanted, str) else wanted
    if not choices:
        raise ModelError(f"where: {text!r} has an empty list, which nothing can match", "where")
    for choice in choices:
        _require_possible(path, text, choice)
    labels = [Labels([choice]) for choice in choices]
    return lru_cache(1024)(lambda value: any(each.find(value) is not None for each in labels))


def _require_possible(path: FieldPath, text: str, wanted: str) -> None:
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
    if not primitive.startswith(("int", "uint")):
        return None
    return np.iinfo(primitive).min, np.iinfo(primitive).max
