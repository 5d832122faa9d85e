"""An occupancy map, and how to read one as Nav2 saves it: a YAML file that names an image."""

from __future__ import annotations

import math
import os
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Bools
from bayes_filter.entries import Entry
from bayes_filter.errors import DataError, LimitError, ModelError, quote, unknown, within
from bayes_filter.localization.poses import Pose, wrapped
from bayes_filter.modelfile import document

MAX_PIXELS = 80_000_000
_MODES = ("trinary", "scale", "raw")
_BORDER = 1.0  # metres of unknown space that are kept around a map, for beams that overshoot
_STRAIGHT = 1e-4  # radians; a smaller yaw is rounding
_PGM_HEADER = re.compile(rb"P([25])" + rb"(?:\s|#[^\r\n]*[\r\n])+(\d+)" * 3 + rb"\s")
_LONGEST_HEADER = 65_536  # bytes, with its comments


@dataclass(frozen=True, eq=False)
class OccupancyMap:
    """A floor plan. Pixels that are neither occupied nor free are unknown.

    Attributes:
        occupied, free: masks of shape (rows, columns). Row 0 is the bottom row, as in an
            OccupancyGrid.
        resolution: the side of a pixel, in metres.
        origin: the pose of the bottom left corner in the map frame. The localizer ignores its yaw.
    """

    occupied: Bools
    free: Bools
    resolution: float
    origin: Pose

    def __post_init__(self) -> None:
        if not 0 < self.resolution < math.inf:
            raise DataError(f"a map's resolution must be above 0, but it is {self.resolution}")
        if not np.isfinite(self.origin).all():
            raise DataError(f"a map's origin must be finite, but it is {tuple(self.origin)}")

    @classmethod
    def from_occupancy(
        cls, values: ArrayLike, resolution: float, origin: tuple[float, float, float] = (0, 0, 0)
    ) -> OccupancyMap:
        """From an OccupancyGrid's values (rows, columns): percentages, or -1 for unknown."""
        values = np.asarray(values)
        if values.ndim != 2:
            raise DataError(f"a map needs rows and columns, but its shape is {values.shape}")
        # Nav2's usual thresholds, since Cartographer, for one, publishes the values in between.
        occupied, free = (values >= 65) & (values <= 100), (values >= 0) & (values <= 25)
        return cls(occupied, free, resolution, Pose(*origin))

    @property
    def size(self) -> tuple[float, float]:
        """The width and the height, in metres."""
        rows, columns = self.free.shape
        return columns * self.resolution, rows * self.resolution

    def without_yaw(self, warn: Callable[[str], object]) -> OccupancyMap:
        """As AMCL and Nav2's costmaps take it. A pose on a turned map would disagree with them."""
        x, y, yaw = self.origin
        if abs(wrapped(yaw)) > _STRAIGHT:
            warn(
                f"the yaw of the map's origin, {yaw:.3g}, is ignored, as AMCL and Nav2's costmaps "
                "ignore it; set it to 0"
            )
        return replace(self, origin=Pose(x, y))

    def cropped(self) -> OccupancyMap:
        """The known part, with a narrow border."""
        known = self.occupied | self.free
        if not known.any():
            raise DataError("the map is empty: all of it is unknown")
        rows, columns = np.flatnonzero(known.any(axis=1)), np.flatnonzero(known.any(axis=0))
        window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        border = min(math.ceil(_BORDER / self.resolution), 100)
        x, y = (float(first - border) * self.resolution for first in (columns[0], rows[0]))
        occupied, free = (np.pad(mask[window], border) for mask in (self.occupied, self.free))
        return OccupancyMap(occupied, free, self.resolution, self.origin.then(Pose(x, y)))

    def thinned(self, factor: int) -> OccupancyMap:
        """With pixels `factor` times as wide. No wall is lost."""
        if factor <= 1:
            return self

        def anywhere(mask: Bools) -> Bools:
            mask = np.pad(mask, [(0, -side % factor) for side in mask.shape])
            return np.asarray(mask.reshape(len(mask) // factor, factor, -1, factor).any((1, 3)))

        occupied = anywhere(self.occupied)
        free = anywhere(self.free) & ~occupied
        return OccupancyMap(occupied, free, self.resolution * factor, self.origin)


def load_map(path: str | os.PathLike[str]) -> OccupancyMap:
    """The map that this YAML file describes. Its image may be PGM, PNG or any other usual kind."""
    path = Path(path).expanduser()
    if not path.is_file():
        raise DataError(f"there is no map file {path}")
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise DataError(f"{path} is an image; give the map's YAML file, which names it")
    try:
        return _described(document.read(path), path.parent)
    except ModelError as error:
        raise DataError(str(error)) from None


def image_of(path: Path) -> Path:
    """The image of a map file that loads."""
    path = path.expanduser()
    return path.parent / document.read(path)["image"].text


def _described(top: Entry, folder: Path) -> OccupancyMap:
    origin = [item.number for item in top["origin"].items]
    if len(origin) != 3:
        raise top["origin"].error(f"the origin needs x, y and yaw, but has {len(origin)} numbers")
    mode = top["mode"].text.lower() if "mode" in top else "trinary"
    if mode not in _MODES:
        raise top["mode"].error(unknown("mode", mode, _MODES))
    resolution, negate = top["resolution"].number, _flag(top["negate"])
    free_below, occupied_above = top["free_thresh"].number, top["occupied_thresh"].number
    if not 0 <= free_below <= occupied_above <= 1:
        raise top["free_thresh"].error("expected 0 <= free_thresh <= occupied_thresh <= 1")
    with top["image"].blame():
        grey, opaque = _pixels(folder / top["image"].text)

    with top["resolution"].blame():
        if mode == "raw":
            return OccupancyMap.from_occupancy(grey, resolution, Pose(*origin))
        occupancy = np.arange(256) / 255 if negate else 1 - np.arange(256) / 255
        free = (occupancy <= free_below)[grey] & opaque
        occupied = (occupancy >= occupied_above)[grey] & opaque & ~free
        return OccupancyMap(occupied, free, resolution, Pose(*origin))


def _flag(entry: Entry) -> bool:
    if entry.text.lower() in ("1", "true", "yes", "on"):
        return True
    if entry.text.lower() in ("0", "false", "no", "off"):
        return False
    raise entry.error(f"expected 0, 1, true or false, but got {quote(entry.text)}")


def _pixels(path: Path) -> tuple[Array, Array]:
    """Each pixel's grey from 0 to 255 and whether it is opaque, with the bottom row first."""
    from PIL import Image

    try:
        if (grey := _read_pgm(path)) is not None:
            return grey[::-1], np.ones(grey.shape, bool)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # our limit is lower
            image = Image.open(path)
        with image:
            within(image.width * image.height, MAX_PIXELS, f"pixels in {path}")
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip
                grey = (np.asarray(image)[::-1] >> 8).astype(np.uint8)
                return grey, np.ones(grey.shape, bool)
            pixels = np.asarray(image.convert("LA"))[::-1]
    except LimitError:
        raise
    except (OSError, ValueError, OverflowError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"cannot read the image {path}: {reason}") from error
    return pixels[..., 0], pixels[..., 1] == 255


def _read_pgm(path: Path) -> Array | None:
    """Greys from 0 to 255, or None if the file is no PGM.

    Humble's Pillow refuses a PGM in ASCII, and ignores a maximum that is not 255.
    """
    with path.open("rb") as file:
        if not (header := _PGM_HEADER.match(file.read(_LONGEST_HEADER))):
            return None
        kind, width, height, white = map(int, header.groups())
        within(width * height, MAX_PIXELS, f"pixels in {path}")
        if not 0 < white < 2**16:
            raise ValueError(f"its maximum is {white}")
        file.seek(header.end())
        if kind == 2:
            values = np.array(re.sub(rb"#.*", b"", file.read()).split()).astype(np.int64)
        else:
            values = np.fromfile(file, np.uint8 if white < 256 else ">u2", width * height)
    if len(values) < width * height:
        raise ValueError(f"it is cut off after {len(values):,} of {width * height:,} pixels")
    greys = np.rint(np.linspace(0, 255, white + 1)).astype(np.uint8)
    return np.reshape(greys[values[: width * height].clip(0, white)], (height, width))
