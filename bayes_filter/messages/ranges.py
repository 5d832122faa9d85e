"""LaserScan and Range: what their distances mean (REP 117), and where a scan's beams point."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import BadReading, listing
from bayes_filter.expressions.parser import EVERY
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.adapter import (
    ADDING,
    NUMBERS,
    Adapter,
    DerivedField,
    FieldReader,
    NoReturn,
    Piece,
    Read,
    Use,
    Warn,
    all_nan,
    joined,
    once_per_message,
)
from bayes_filter.messages.frames import Mounting, Mountings
from bayes_filter.messages.paths import FieldPath, Member, getter
from bayes_filter.messages.source import AXES, Source

LASER_SCAN = "sensor_msgs/msg/LaserScan"
RANGE = "sensor_msgs/msg/Range"

_LEAST_DISTANCE = float(np.float32(0.02))  # metres; some scanners send status codes below this
_MAX_WORDINGS = 8  # some drivers change their limits with every message
_SLACK = 1e-6  # a scan's angles come as float32


class Limits:
    """The least and the greatest distance that a ranger states, and what lies beyond them."""

    def __init__(self, low: str, high: str, *, may_touch: bool = False) -> None:
        self.stated: Callable[[Any], tuple[float, float]] = attrgetter(low, high)
        self._may_touch = may_touch  # whether 0 is a distance, if the least is 0
        self._wordings: set[str] = set()

    def checked(self, holder: Any) -> tuple[float, float]:
        low, high = self.stated(holder)
        high = high or math.inf  # 0 is what a driver leaves there if it sets nothing
        if not low <= high:
            raise BadReading(f"the ranger's limits make no sense: {self._wording(holder)}")
        return low, high

    def distances(self, holder: Any, raw: ArrayLike) -> Floats:
        """+inf above the maximum, and NaN for no return or below the minimum. -inf stays."""
        low, high = self.checked(holder)
        ranges = np.array(raw, float)
        ranges[ranges > high] = np.inf
        dropped = ranges < low if low > 0 or self._may_touch else ranges <= 0
        ranges[dropped & (ranges > -np.inf)] = np.nan
        return ranges

    def nearest(self, holder: Any, raw: ArrayLike) -> Floats:
        """Distances with the same minimum as all of them, usually at a third of the cost."""
        low, high = self.stated(holder)
        ranges = np.asarray(raw)
        if not (least := _least(ranges)) > 0:
            least = _least(ranges[abs(ranges) > 0])  # of those that came back
        if 0 < least <= high < math.inf and least >= low:
            return np.array([least])
        return self.distances(holder, ranges)

    def clipped(self, holder: Any, raw: ArrayLike) -> Floats:
        """Distances, with the limits in place of the infinities. With no maximum, +inf stays."""
        low, high = self.checked(holder)
        if low == high:
            raise BadReading("a fixed-distance ranger gives only ±inf, so it needs 'bins'")
        return self.distances(holder, raw).clip(low, high)

    def why_none(self, pieces: Sequence[Piece], has_empty: bool) -> Exception:
        """What to raise for values that hold no distance."""
        for holder, raw in pieces:
            if not len(raw):
                return BadReading("the scan has no beams there")
            if np.nan_to_num(raw).any():  # something may be too close, so `empty` is not safe
                limits = self._wording(holder)
                return BadReading(f"the range is below the ranger's limits, {limits}")
        if has_empty:
            return NothingThere()
        limits = self._wording(pieces[0][0])
        return NoReturn(f"no return (NaN or 0) within the ranger's limits, {limits}")

    def _wording(self, holder: Any) -> str:
        """The limits for a message. Problems are counted by their text, so there are few texts."""
        low, high = self.stated(holder)
        wording = f"{low:.4g} to {high:.4g} m" if low or high else "which are unset"
        if len(self._wordings) < _MAX_WORDINGS:
            self._wordings.add(wording)
        return wording if wording in self._wordings else "which keep changing"


class Distances(FieldReader):
    """A scan's `ranges`, or a Range's `range`."""

    is_distance = True

    def __init__(self, path: FieldPath, use: Use, limits: Limits, has_empty: bool) -> None:
        super().__init__(path)
        self._use, self._limits, self._has_empty = use, limits, has_empty

    def numbers(self, pieces: list[Piece]) -> Floats:
        (summary, clip), limits = self._use, self._limits
        read = limits.nearest if summary == "min" else limits.distances
        distances = read(*pieces[0]) if len(pieces) == 1 else joined([read(*p) for p in pieces])
        if pieces and all_nan(distances):
            raise limits.why_none(pieces, self._has_empty)
        if (clip or summary in ADDING) and np.isinf(distances).any():
            if summary == "mean" and not (clip or (distances < np.inf).any()):
                return distances  # with nothing in range at all, the mean is +inf too
            distances = joined([limits.clipped(holder, raw) for holder, raw in pieces])
            if summary in ADDING:
                distances[distances == np.inf] = np.nan  # there is no maximum to stand for it
        return distances

    def shortcut(self, general: Read) -> Read:
        get, get_holder = getter(self.path.attributes), getter(self.path.attributes[:-1])
        stated = self._limits.stated

        def read(message: Any) -> Any:
            try:
                value = get(message)
            except IndexError:
                return general(message)
            low, high = stated(get_holder(message))
            return value if value > 0 and low <= value <= high else general(message)

        return read


class RangeAdapter(Adapter):
    def field(self, path: FieldPath, use: Use) -> FieldReader:
        if path.name != "range":
            return FieldReader(path)
        # One that claims to measure down to 0 may be touching something. That is the safe
        # reading, unless `empty` says that this driver has a way to report no return.
        limits = Limits("min_range", "max_range", may_touch=not self.has_empty)
        field = Distances(path, use, limits, self.has_empty)
        field.whole = self._range
        return field

    def _range(self, holder: Any) -> float:
        if not _LEAST_DISTANCE <= holder.range < holder.min_range:
            return holder.range  # type: ignore[no-any-return]
        if self.warn:
            self.warn("too close", "the range is under its min_range, so it counts as too close")
        return -math.inf


class ScanAdapter(Adapter):
    """Narrows a scan's whole arrays to the `sector` and the `box`, and adds `x`, `y` and `z`."""

    def __init__(self, source: Source, mountings: Mountings, warn: Warn | None) -> None:
        super().__init__(source, mountings, warn)
        self.limits = Limits("range_min", "range_max")
        self.points = once_per_message(self._points)
        # The beams in the sector and the box, from the sector's start to its end.
        self.beams = (lambda scan: self.points(scan)[0]) if source.box else self._in_sector
        if source.sector and _is_whole(*source.sector) and not source.box:
            self.may_be_turned = False

    @staticmethod
    def members(declared: Mapping[str, Member]) -> Mapping[str, Member]:
        return {**declared, **dict.fromkeys(AXES, NUMBERS)}

    def field(self, path: FieldPath, use: Use) -> FieldReader:
        name, pick = path.parts[-1]
        keys: tuple[str, ...] = ("sector", "box", "frame")
        if name in AXES:
            axis = AXES.index(name)
            return DerivedField(
                path, lambda scan: self.points(scan)[1][axis], keys, is_distance=True
            )
        if pick != EVERY or not (self.source.sector or self.source.box):
            keys = ()
        if name == "ranges":
            field = _Ranges(path, use, self)
            field.keys = keys
            return field
        if keys:
            return DerivedField(path, lambda scan: self._beside_ranges(scan, name), keys)
        return FieldReader(path)

    def ranges(self, scan: Any, beams: Ints | slice) -> Array:
        """These beams' ranges as the scan gives them, but with -inf for those too close."""
        every = np.asarray(scan.ranges)
        ranges = every[beams]
        low = scan.range_min
        if _least(ranges) >= low or _least(ranges[ranges >= _LEAST_DISTANCE]) >= low:
            return ranges
        close = _too_close(scan, every)[beams]
        if self.warn and close.any():
            self.warn("too close", self._too_close_text(scan, np.arange(len(every))[beams][close]))
        return np.where(close, -np.inf, ranges)

    def _beside_ranges(self, scan: Any, name: str) -> Array:
        if len(values := getattr(scan, name)) != len(scan.ranges):
            raise BadReading(f"the scan's {name!r} are not one for each beam")
        return np.asarray(values)[self.beams(scan)]

    def _in_sector(self, scan: Any) -> Ints | slice:
        if self.may_be_turned:
            self.warn_if_turned(scan)
        if not (sector := self.source.sector):
            return EVERY
        count, mounting = len(scan.ranges), self.transform(scan).planar
        return _sector_beams(scan.angle_min, scan.angle_increment, count, mounting, sector)

    def _points(self, scan: Any) -> tuple[Ints, Floats]:
        """The beams that hit something in the sector and the box, and where (3, beams)."""
        beams = np.arange(len(scan.ranges))[self._in_sector(scan)]
        raw = self.ranges(scan, beams)
        if all_nan(distances := self.limits.distances(scan, raw)):
            raise self.limits.why_none([(scan, raw)], self.has_empty)
        hit = distances < np.inf
        beams, distances = beams[hit], np.maximum(distances[hit], max(scan.range_min, 0))
        angles = scan_angles(scan)[beams]
        own = distances * np.array([np.cos(angles), np.sin(angles), np.zeros(len(beams))])
        points = self.transform(scan).apply(own)
        inside = self.in_box(points)
        return beams[inside], points[:, inside]

    def _too_close_text(self, scan: Any, beams: Ints) -> str:
        """Names the angles as a `sector` would have to."""
        mounting = self.transform(scan).planar
        if (scan.angle_increment < 0) != mounting.upside_down:  # a sector runs anticlockwise
            beams = beams[::-1]
        angles = mounting.directions(scan_angles(scan)[beams])
        angles = (angles + math.pi) % math.tau - math.pi
        apart = abs(np.diff(beams))
        runs = np.split(angles, np.flatnonzero((apart > 1) & (apart < len(scan.ranges) - 1)) + 1)
        spans = listing((f"{run[0]:.2f} to {run[-1]:.2f}" for run in runs), 4)
        return (
            f"the beams from {spans} rad are under range_min, so they count as too close; "
            "if they hit the robot itself, narrow 'sector' to leave them out"
        )


class _Ranges(Distances):
    def __init__(self, path: FieldPath, use: Use, adapter: ScanAdapter) -> None:
        super().__init__(path, use, adapter.limits, adapter.has_empty)
        self._adapter, self._has_box = adapter, self._pick is EVERY and adapter.source.box

    def values(self, holder: Any) -> Any:
        pick, adapter = self._pick, self._adapter
        if pick is EVERY:
            return adapter.ranges(holder, adapter.beams(holder))
        return adapter.ranges(holder, pick if isinstance(pick, slice) else np.array([pick]))

    def numbers(self, pieces: list[Piece]) -> Floats:
        if self._has_box and not any(len(raw) for _, raw in pieces):
            return np.empty(0)  # the scanner sees, but nothing is in the box
        return super().numbers(pieces)


def scan_ranges(scan: Any) -> Floats:
    """A LaserScan's distance for each beam, in metres. Raises `BadReading`.

    +inf is nothing in range and -inf too close. NaN is no return, or a stray below the minimum.
    """
    adapter = ScanAdapter(_WHOLE_SCAN, Mountings(), None)
    return adapter.limits.distances(scan, adapter.ranges(scan, EVERY))


_WHOLE_SCAN = Source("scan", LASER_SCAN, "ranges")


def scan_angles(scan: Any) -> Floats:
    """A LaserScan's angle for each beam, in its own frame. Raises `BadReading`."""
    return _angles(scan.angle_min, scan.angle_increment, len(scan.ranges))


def _least(ranges: Array) -> float:
    """NaN if any is. On a few values this costs a fifth of `min`."""
    return ranges.item(ranges.argmin()) if len(ranges) else math.inf


def _too_close(scan: Any, ranges: Array) -> Bools:
    """Which beams are among three or more neighbours under the minimum. Fewer may be noise."""
    under = (ranges >= _LEAST_DISTANCE) & (ranges < scan.range_min)
    is_ring = len(under) > 2 and abs(scan.angle_increment) * (len(under) + 0.5) >= math.tau
    before, after = (under[-2:], under[:2]) if is_ring else ([False] * 2, [False] * 2)
    padded = np.concatenate([before, under, after])
    middles = padded[:-2] & padded[1:-1] & padded[2:]
    return middles[:-2] | middles[1:-1] | middles[2:]  # type: ignore[no-any-return]


def _is_whole(start: float, stop: float) -> bool:
    return stop - start >= math.tau - _SLACK


def _angles(first: float, increment: float, count: int) -> Floats:
    if not (math.isfinite(first) and math.isfinite(increment)):
        raise BadReading("the scan's angles are not finite")
    return first + increment * np.arange(count, dtype=float)


@lru_cache(maxsize=64)
def _sector_beams(
    first: float, increment: float, count: int, mounting: Mounting, sector: Sequence[float]
) -> Ints:
    """Those from one direction anticlockwise to another, in that order."""
    start, stop = sector
    width = math.tau if _is_whole(start, stop) else (stop - start) % math.tau
    turned = (mounting.directions(_angles(first, increment, count)) - start + _SLACK) % math.tau
    inside = np.flatnonzero(turned <= width + 2 * _SLACK)
    return inside[turned[inside].argsort(kind="stable")]
