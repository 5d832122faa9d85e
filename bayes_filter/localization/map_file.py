"""Read a map as Nav2 saves it: a YAML file that names an image."""

from __future__ import annotations

import os
import warnings
from pathlib import Path

import numpy as np

from bayes_filter.arrays import Array
from bayes_filter.entries import Entry
from bayes_filter.errors import DataError, LimitError, ModelError, quote, unknown, within
from bayes_filter.localization.maps import OccupancyMap
from bayes_filter.localization.poses import Pose
from bayes_filter.modelfile import document

MAX_PIXELS = 80_000_000
_MODES = ("trinary", "scale", "raw")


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
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"cannot read the image {path}: {reason}") from error
    return pixels[..., 0], pixels[..., 1] == 255
