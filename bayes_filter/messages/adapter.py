"""The one hook by which a message type gives its fields a meaning, or adds fields of its own.

Most fields are read as they are, by `FieldReader`. A scan's, a range's, a cloud's and an image's
are not, so each of those types has an `Adapter`, which answers with a reader of its own.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats
from bayes_filter.errors import BadReading
from bayes_filter.expressions.parser import EVERY, Part
from bayes_filter.messages.frames import IDENTITY, Mountings, Transform
from bayes_filter.messages.paths import FieldPath, Member, getter, unsigned
from bayes_filter.messages.source import AXES, Source

Read = Callable[[Any], Any]  # a message -> its reading
Warn = Callable[[str, str], None]  # takes a kind of problem, and its text
Piece = tuple[Any, Any]  # the message that holds a field, and the values picked from it

ADDING = ("sum", "mean", "std", "slope", "norm")  # one empty beam's +inf would spoil these
NUMBERS = Member("float64", is_array=True)  # the type of a field that an adapter adds

_Result = TypeVar("_Result")


class NoReturn(BadReading):
    """No beam came back, and the model does not say what that means."""


class Use(NamedTuple):
    """What a field's numbers are wanted for."""

    summary: str | None = None  # the function that they go into, such as min
    clip: bool = False  # whether infinite distances must be read as the sensor's limits


class FieldReader:
    """Reads the last part of a path from its holder, which is the message that has that field."""

    keys: tuple[str, ...] = ()  # those of the source, such as sector, that apply to it
    is_distance = False  # if so, a sound message may have none, and `count` counts what was hit

    def __init__(self, path: FieldPath) -> None:
        self.path, self._pick = path, path.parts[-1].pick
        self.whole: Callable[[Any], Any] = attrgetter(path.attributes[-1].name)

    @property
    def is_plain_value(self) -> bool:
        """Whether `whole` gives a single value that needs no more work."""
        return self._pick is None and not (self.is_distance or self.path.is_byte)

    def values(self, holder: Any) -> Any:
        """Those that the path picks, in their own type. Raises IndexError past an array's end."""
        found, pick = self.whole(holder), self._pick
        if pick is not EVERY:  # a slice would copy the array
            found = [found] if pick is None else found[pick]
            found = [found] if isinstance(pick, int) else found
        return [unsigned(byte) for byte in found] if self.path.is_byte else found

    def numbers(self, pieces: list[Piece]) -> Floats:
        """Some may be NaN, but not all. Raises `BadReading` or `NothingThere`."""
        numbers = joined([values for _, values in pieces])
        if len(numbers) and all_nan(numbers):
            raise self.not_a_number()
        return numbers

    def not_a_number(self) -> BadReading:
        return BadReading(f"{self.path.name!r} is NaN, which is a fault of the sensor")

    def shortcut(self, general: Read) -> Read:
        """For a path to one value: read it directly, unless it needs `general`."""
        if self.path.is_byte:
            return general
        *above, (name, index) = self.path.attributes
        get = getter([*above, Part(name)])

        def read(message: Any) -> Any:
            try:  # the last index is taken here, which saves a call for each element of a vector
                value = get(message) if index is None else get(message)[index]
            except IndexError:
                return general(message)
            return value if value == value else general(message)

        return read


class DerivedField(FieldReader):
    """An array that an adapter works out from the holder."""

    def __init__(
        self, path: FieldPath, whole: Read, keys: tuple[str, ...] = (), *, is_distance: bool = False
    ) -> None:
        super().__init__(path)
        self.whole, self.keys, self.is_distance = whole, keys, is_distance

    def shortcut(self, general: Read) -> Read:
        return general


class Adapter:
    """Reads one type of message for one source. `warn` hears of what is odd but still usable."""

    def __init__(self, source: Source, mountings: Mountings, warn: Warn | None) -> None:
        self.source, self.mountings, self.warn = source, mountings, warn
        self.has_empty = source.empty is not None
        self.may_be_turned = bool(source.sector or source.box) and not source.frame

    @staticmethod
    def members(declared: Mapping[str, Member]) -> Mapping[str, Member]:
        """The fields that a path may name, given those in the type's definition."""
        return declared

    def field(self, path: FieldPath, use: Use) -> FieldReader:
        """What reads a path that ends in a field of this type."""
        return FieldReader(path)

    def transform(self, holder: Any) -> Transform:
        """Into the source's `frame`. A message that names no frame is taken to be in that one."""
        if self.source.frame and (own := holder.header.frame_id):
            return self.mountings.transform(self.source.frame, own)
        return IDENTITY

    def warn_if_turned(self, holder: Any) -> None:
        """For as long as `may_be_turned`: with no `frame`, ahead may not be the robot's ahead."""
        if self.warn and (turn := self.mountings.turn_of(holder.header.frame_id)):
            self.may_be_turned = False  # once is enough
            key = "sector" if self.source.sector else "box"
            self.warn(
                "turned",
                f"{turn}, but {key!r} is measured from the scanner's own x axis; "
                f"add 'frame: {turn.base}' to measure it from the robot's front",
            )

    def in_box(self, points: Floats) -> Bools:
        """Which of the points (3, n) are in the source's `box`, edges included."""
        inside = np.ones(points.shape[1], bool)
        for axis, (low, high) in (self.source.box or {}).items():
            along = points[AXES.index(axis)]
            inside &= (along >= low) & (along <= high)
        return inside


def once_per_message(work: Callable[[Any], _Result]) -> Callable[[Any], _Result]:
    """Keep the last result, since an expression may name several fields that all need it."""
    last: list[Any] = [None, None]

    def result(holder: Any) -> _Result:
        if holder is not last[0]:
            last[:] = holder, work(holder)
        return last[1]  # type: ignore[no-any-return]

    return result


def byte_rows(data: Any, height: int, step: int, used: int) -> Array:
    """A cloud's or an image's bytes (height, used), without the padding up to each row's `step`."""
    if used > step:
        raise BadReading("the sizes do not add up: a row is longer than the step between rows")
    if len(data) != height * step:
        raise BadReading("the sizes do not add up: 'data' is not the height times the row's step")
    return np.frombuffer(data, np.uint8).reshape(height, step)[:, :used]


def joined(arrays: Sequence[Any]) -> Floats:
    return np.asarray(arrays[0] if len(arrays) == 1 else np.concatenate([[], *arrays]), float)


def all_nan(numbers: Floats) -> bool:
    if len(numbers) and (first := numbers.item(0)) == first:  # the usual case needs no more
        return False
    return bool(np.isnan(numbers).all())
