"""Image: the `depth` (REP 118) or the `brightness` of the pixels in a region of interest."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats
from bayes_filter.errors import BadReading, quote
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.adapter import (
    ADDING,
    NUMBERS,
    Adapter,
    DerivedField,
    FieldReader,
    Piece,
    Use,
    byte_rows,
    joined,
)
from bayes_filter.messages.paths import FieldPath, Member
from bayes_filter.messages.source import IMAGE_AXES

IMAGE = "sensor_msgs/msg/Image"
DEPTHS = {"16UC1": "u2", "32FC1": "f4"}  # millimetres, and metres

# Each channel's share of the brightness, in thousandths. For colour they are ITU-R BT.601's luma.
_GREY, _RGB, _BGR = (1000,), (299, 587, 114), (114, 587, 299)
_SHARES = {
    **dict.fromkeys(["mono", "bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg"], _GREY),
    "rgb": _RGB,
    "rgba": (*_RGB, 0),
    "bgr": _BGR,
    "bgra": (*_BGR, 0),
}


class _Picture(NamedTuple):
    dtype: str  # of one channel
    shares: tuple[int, ...]


_PICTURES = {
    **{f"{name}8": _Picture("u1", shares) for name, shares in _SHARES.items()},
    **{f"{name}16": _Picture("u2", shares) for name, shares in _SHARES.items()},
    "8UC1": _Picture("u1", _GREY),
    "8UC3": _Picture("u1", _BGR),  # OpenCV's order
    **dict.fromkeys(["yuv422", "uyvy"], _Picture("u1", (0, 1000))),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], _Picture("u1", (1000, 0))),
}


class ImageAdapter(Adapter):
    @staticmethod
    def members(declared: Mapping[str, Member]) -> Mapping[str, Member]:
        return {**declared, "depth": NUMBERS, "brightness": NUMBERS}

    def field(self, path: FieldPath, use: Use) -> FieldReader:
        if path.name == "depth":
            return _Depth(path, use, self)
        if path.name == "brightness":
            return DerivedField(path, self._brightness, ("roi",))
        return DerivedField(path, _bytes) if path.name == "data" else FieldReader(path)

    def region(self, pixels: Array) -> Array:
        """The part of (rows, columns, channels) that is in the `roi`."""
        roi = self.source.roi or {}
        region = pixels[tuple(slice(*roi.get(axis, [None])) for axis in IMAGE_AXES)]
        if not region.size:
            raise BadReading(
                f"'roi' is outside the image of {len(pixels)} rows by {pixels.shape[1]}"
            )
        return region

    def _brightness(self, image: Any) -> Floats:
        if not (picture := _PICTURES.get(image.encoding)):
            raise _lacks("brightness", image)
        region = self.region(_pixels(image, picture.dtype, len(picture.shares)))
        terms = [
            np.multiply(region[..., channel], share, dtype=np.int32)
            for channel, share in enumerate(picture.shares)
            if share
        ]
        return sum(terms[1:], terms[0]).ravel() / (1000.0 * np.iinfo(picture.dtype).max)


class _Depth(DerivedField):
    """In metres. As for a ranger, -inf is too close to measure, and +inf is too far."""

    def __init__(self, path: FieldPath, use: Use, adapter: ImageAdapter) -> None:
        def region(image: Any) -> Array:
            return adapter.region(_depths(image)).ravel()

        super().__init__(path, region, ("roi",), is_distance=True)
        self._use, self._has_empty = use, adapter.has_empty

    def numbers(self, pieces: list[Piece]) -> Floats:
        depths = joined([self._metres(image, raw) for image, raw in pieces])
        if pieces and not len(depths):
            raise NothingThere
        summary, clip = self._use
        if (clip or summary in ADDING) and np.isinf(depths).any():
            depths = np.maximum(depths, 0)  # an image states no limits to stand for them
            if summary in ADDING and (is_near := depths < np.inf).any():
                depths[~is_near] = np.nan
        return depths

    def _metres(self, image: Any, raw: Any) -> Floats:
        """The valid ones of an image's depths."""
        count = np.count_nonzero(valid := _is_valid(raw := np.asarray(raw)))
        if not (count or _is_valid(_depths(image)).any()):
            raise BadReading("the image has no valid depth, so its camera is blind")
        if 2 * count < len(raw) and not self._has_empty:
            raise BadReading("most of the region has no valid depth; something may be too close")
        if count and self._use.summary == "min":  # converting the others would cost ten times this
            raw = np.array([_least_valid(raw, valid)])
        elif count < len(raw):
            raw = raw[valid]
        return raw / 1000 if raw.dtype.kind == "u" else raw.astype(float)  # type: ignore[no-any-return]


def _is_valid(raw: Array) -> Bools:
    return raw > 0 if raw.dtype.kind == "u" else (raw > 0) | (raw == -np.inf)


def _least_valid(raw: Array, valid: Bools) -> Any:
    if raw.dtype.kind == "u":
        one = np.uint16(1)
        return (raw - one).min() + one  # 0 wraps round to the top
    with np.errstate(all="ignore"):
        return np.fmin.reduce(raw * valid / valid)  # 0 / 0 is NaN, which this leaves out


def _depths(image: Any) -> Array:
    if image.encoding not in DEPTHS:
        raise _lacks("depth", image)
    return _pixels(image, DEPTHS[image.encoding], 1)


def _pixels(image: Any, channel_type: str, channels: int) -> Array:
    """A view of the message's bytes, of shape (rows, columns, channels)."""
    dtype = np.dtype((">" if image.is_bigendian else "<") + channel_type)
    pixel = channels * dtype.itemsize
    if not byte_rows(image.data, image.height, image.step, image.width * pixel).size:
        raise BadReading("the image has no pixels")
    shape, strides = (image.height, image.width, channels), (image.step, pixel, dtype.itemsize)
    return np.ndarray(shape, dtype, image.data, strides=strides)


def _bytes(image: Any) -> Any:
    if _is_wide(image.encoding):
        raise BadReading(f"'data' holds single bytes, not pixels; {_what_it_has(image.encoding)}")
    return image.data


@lru_cache(64)
def _is_wide(encoding: str) -> bool:
    """Whether a channel has more than one byte."""
    return bool(re.fullmatch(r"(16|32|64)[USF]C\d*|[a-z_]+16", encoding))


def _lacks(name: str, image: Any) -> BadReading:
    return BadReading(f"the image has no {name!r}; {_what_it_has(image.encoding)}")


def _what_it_has(encoding: str) -> str:
    if encoding in DEPTHS:
        return f"for the encoding {encoding}, read 'depth', which is in metres"
    if encoding in _PICTURES:
        return f"for the encoding {encoding}, read 'brightness'; 'depth' is for 16UC1 and 32FC1"
    return (
        f"the encoding {quote(encoding)} is not read: 'depth' is for 16UC1 and 32FC1, "
        "and 'brightness' for mono, rgb, bgr, bayer and yuv422"
    )
