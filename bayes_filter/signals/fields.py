"""A message -> a reading. Serves live messages and bag messages alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError, listing
from bayes_filter.signals.frames import Mountings
from bayes_filter.signals.gathering import Gatherer, NothingThere
from bayes_filter.signals.paths import EVERY, Describe, Member, Path, full_type, parse_path
from bayes_filter.signals.rangers import SCAN
from bayes_filter.signals.sectors import Sector
from bayes_filter.signals.selection import Selection
from bayes_filter.signals.source import REDUCERS, Source
from bayes_filter.signals.stamps import stamp_reader

__all__ = [
    "REDUCERS",
    "Describe",
    "Member",
    "Source",
    "check_field",
    "full_type",
    "parse_path",
    "stamp_reader",
    "value_reader",
]

Read = Callable[[Any], Any]
_REDUCE: dict[str, Callable[[Floats], float]] = {
    "min": lambda values: values[values.argmin()],
    "max": lambda values: values[values.argmax()],
    "mean": lambda values: math.fsum(values) / len(values),
    "count": len,
}


def check_field(text: str) -> None:
    """Raise `ModelError` if no message type could make sense of a `field`."""
    parse_path(text)


def value_reader(
    source: Source,
    message_type: str,
    describe: Describe,
    *,
    vector: bool = False,
    clip: bool = False,
    mountings: Mountings | None = None,
    warn: Callable[[str], None] | None = None,
) -> Read:
    """A function that gives a message's reading or None, or raises `BadReading`.

    Raises `ModelError` if the source does not fit the type. `vector` wants all the values, and
    `clip` reads a ranger's infinities as its limits. `mountings` turns a sector to its `frame`,
    and `warn` hears once of a turned scanner that has none.
    """
    path = Path(parse_path(source.path), message_type, describe)
    if source.reduce != "count":
        path.require_value()
    sector = None
    if source.sector is not None:
        if path.types[-2] != SCAN or path.parts[-1].pick != EVERY:
            raise ModelError("'sector' needs the whole 'ranges' field of a LaserScan")
        sector = Sector(source.sector, source.frame, mountings, warn)
    selection = Selection(path, describe, source.where, source.key, sector)
    if path.is_several and not (vector or source.reduce or source.where):
        raise ModelError(
            f"{source.path!r} has several values; pick one, as in {path.name}[0], "
            f"or add 'reduce': {listing(REDUCERS)}"
        )
    if not path.is_number and (vector or source.reduce not in (None, "count")):
        raise ModelError(f"{source.path!r} is text, but numbers are needed")
    gather = Gatherer(
        path, selection, has_empty=source.empty is not None, use=source.reduce, clip=clip
    )

    def read(message: Any) -> Any:
        try:
            if source.key:
                pieces = gather.pieces(message)
                return [p for _, v, keys in pieces for p in zip(keys, v, strict=True)] or None
            if source.reduce and not path.is_number:
                return gather.count(message)
            if source.reduce:
                numbers = gather.numbers(message)
                numbers = numbers[numbers == numbers]
                if not len(numbers) and source.reduce != "count":
                    return source.empty
                try:
                    return float(_REDUCE[source.reduce](numbers))
                except (OverflowError, ValueError):
                    raise BadReading(f"the values of {source.path!r} have no mean") from None
            values = gather.listed(message)
        except NothingThere:
            return source.empty
        if not values:
            return source.empty
        if vector:
            return values
        if len(values) > 1:
            raise BadReading(f"several values match {source.path!r}; add 'reduce'")
        return values[0]

    if path.is_several or source.where or source.key or source.reduce or vector:
        return read
    return gather.shortcut(read)
