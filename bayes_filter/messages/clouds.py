"""PointCloud2: each field of its points as an array, moved to a `frame` and kept to a `box`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import BadReading, listing, quote
from bayes_filter.expressions.parser import EVERY
from bayes_filter.messages.adapter import (
    NUMBERS,
    Adapter,
    DerivedField,
    FieldReader,
    Use,
    Warn,
    byte_rows,
    once_per_message,
)
from bayes_filter.messages.frames import IDENTITY, Mountings, Transform
from bayes_filter.messages.paths import FieldPath, Member
from bayes_filter.messages.source import AXES, Source

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"

_DATATYPES = dict(enumerate("i1 u1 i2 u2 i4 u4 f4 f8 i8 u8 u1".split(), 1))  # of a PointField
_DECLARED = "header height width fields is_bigendian point_step row_step data is_dense".split()
_SAMPLE = slice(None, None, 101)  # the points that stand for a cloud, where a guess will do
_MARGIN = 1e-3  # metres, and again for each kilometre; it covers the rounding of float32
_READING_COST = 0.3  # of one more field, as a share of the points that could be kept instead
_BLIND = "the cloud has no valid point, so its sensor is blind"


class Cloud:
    """A message whose sizes add up. Raises `BadReading`, as do its methods."""

    def __init__(self, message: Any) -> None:
        self._step, self.size = message.point_step, message.height * message.width
        rows = byte_rows(message.data, message.height, message.row_step, message.width * self._step)
        self._bytes = rows.reshape(-1)  # a copy only if the rows are padded
        self._order = ">" if message.is_bigendian else "<"
        self.fields = {field.name: field for field in message.fields}
        if not self._bytes.size:
            raise BadReading(_BLIND)

    def column(self, name: str) -> Array:
        """One field of every point, valid or not, as a view of the message's bytes."""
        if not (field := self.fields.get(name)):
            raise BadReading(f"the cloud has no {quote(name)}; it has: {listing(self.fields)}")
        if field.datatype not in _DATATYPES:
            raise BadReading(f"the cloud's {quote(name)} has the unknown datatype {field.datatype}")
        if field.count > 1:  # some drivers leave it at 0
            raise BadReading(f"the cloud's {quote(name)} is several numbers for each point")
        dtype = np.dtype(self._order + _DATATYPES[field.datatype])
        if field.offset + dtype.itemsize > self._step:
            raise BadReading(f"the sizes do not add up: {quote(name)} ends past the point_step")
        return np.ndarray(self.size, dtype, self._bytes, field.offset, self._step)


class PointsInBox(NamedTuple):
    """The valid points of a cloud that are in the box."""

    cloud: Cloud
    kept: Ints  # (n,), their places in the cloud
    positions: Floats  # (3, n), in the source's frame


class CloudAdapter(Adapter):
    def __init__(self, source: Source, mountings: Mountings, warn: Warn | None) -> None:
        super().__init__(source, mountings, warn)
        self.points = once_per_message(self._points)
        self._slabs: list[_Slab] = []
        self._slabs_are_for: Transform | None = None

    @staticmethod
    def members(declared: Mapping[str, Member]) -> Mapping[str, Member]:
        return _WithAnyField({**declared, **dict.fromkeys(AXES, NUMBERS)})

    def field(self, path: FieldPath, use: Use) -> FieldReader:
        if (name := path.name) in _DECLARED:
            return FieldReader(path)

        def values(message: Any) -> Array:
            cloud, kept, positions = self.points(message)
            column = cloud.column(name)
            return positions[AXES.index(name)] if name in AXES else column[kept]

        keys = ("box", "frame") if self.source.box or name in AXES else ()
        return DerivedField(path, values, keys, is_distance=name in AXES)

    def _points(self, message: Any) -> PointsInBox:
        cloud, transform = Cloud(message), self.transform(message)
        if self.may_be_turned:
            self.warn_if_turned(message)
        needs_all = self.source.box or self.source.frame
        axes = [cloud.column(name) if needs_all or name in cloud.fields else None for name in AXES]
        columns = [np.zeros(cloud.size) if axis is None else axis for axis in axes]
        if all(axis is None for axis in axes):  # as a radar's, with only ranges and angles
            return PointsInBox(cloud, np.arange(cloud.size), np.array(columns))

        with np.errstate(all="ignore"):
            near = self._near_box(columns, transform) if self.source.box else np.arange(cloud.size)
            positions = _positions(columns, near if self.source.box else EVERY)
            valid = _is_valid(positions)
            if not (valid.any() or _has_valid(columns, _SAMPLE) or _has_valid(columns, EVERY)):
                raise BadReading(_BLIND)
            if transform is not IDENTITY:
                positions = transform.apply(positions)
            (inside,) = (valid & self.in_box(positions)).nonzero()
        return PointsInBox(cloud, near.take(inside), positions.take(inside, axis=1))

    def _near_box(self, columns: Sequence[Array], transform: Transform) -> Ints:
        """The places of all the points in the box, and of a few others."""
        if transform is not self._slabs_are_for:
            sample = _positions(columns, _SAMPLE)
            self._slabs = _narrowest_slabs(self.source.box or {}, transform, sample)
            self._slabs_are_for = transform
        first, second = self._slabs
        near = first.places(columns, EVERY)
        return near.take(second.places(columns, near))


class _WithAnyField(dict[str, Member]):
    """Only a message says which fields its points have, so any name may be one."""

    def __contains__(self, name: object) -> bool:
        return True

    def __missing__(self, name: str) -> Member:
        return NUMBERS


class _Slab(NamedTuple):
    """The space between two parallel planes, in the sensor's frame.

    Most of a cloud is far from the box. A slab that holds the box rules that part out, usually by
    reading one field, and leaves few points to transform and test exactly.
    """

    normal: list[float]
    low: float
    high: float

    def places(self, columns: Sequence[Array], among: Ints | slice) -> Ints:
        """Which of some points are in it."""
        terms = [w * column[among] for w, column in zip(self.normal, columns, strict=True) if w]
        along = sum(terms[1:], terms[0])
        return ((along >= self.low) & (along <= self.high)).nonzero()[0]


def _narrowest_slabs(
    box: Mapping[str, Sequence[float]], transform: Transform, sample: Floats
) -> list[_Slab]:
    """Two that hold the box, and few of the sample's points (3, n). Any two would be right.

    They are chosen from the three along the sensor's axes and the three along the box's.
    """
    turn, shift = transform.matrix[:3, :3], transform.matrix[:3, 3:]
    turn = np.where(abs(turn) < 1e-12, 0.0, turn)
    limits = np.array([box.get(axis, (-math.inf, math.inf)) for axis in AXES], float) - shift
    reach = np.sort(turn[:, :, None] * limits[:, None, :])  # (box's axes, sensor's axes, 2)
    own_limits = np.where(turn[:, :, None] == 0, 0.0, reach).sum(axis=0)  # as 0 × inf is NaN
    normals, bounds = np.vstack([np.eye(3), turn]), np.vstack([own_limits, limits])
    bounds += _MARGIN * (1 + abs(bounds) / 1000) * [-1, 1]

    along = normals @ sample
    held = (along >= bounds[:, :1]) & (along <= bounds[:, 1:])  # (6, n)
    fields_read = np.count_nonzero(normals, axis=1)
    slabs = []
    for _ in range(2):
        best = (held.sum(axis=1) / (held.shape[1] + 1) + _READING_COST * fields_read).argmin()
        slabs.append(_Slab(normals[best].tolist(), *bounds[best].tolist()))
        held = held[:, held[best]]
    return slabs


def _positions(columns: Sequence[Array], which: Ints | slice) -> Floats:
    return np.array([column[which] for column in columns], float)


def _has_valid(columns: Sequence[Array], among: slice) -> bool:
    return bool(_is_valid(_positions(columns, among)).any())


def _is_valid(positions: Floats) -> Bools:
    """Drivers mark a point with no return by NaN, by an infinity or by all zeros."""
    x, y, z = positions
    size = abs(x) + abs(y) + abs(z)
    return (size > 0) & (size < np.inf)  # type: ignore[no-any-return]
