"""An image's depth and brightness."""

from dataclasses import replace
from math import inf, nan

import numpy as np
import pytest
from pytest import approx
from support.bag_writer import image
from support.reading import read

from bayes_filter.errors import BadReading, ModelError

LEFT = {"columns": (None, 3)}
WALL = image(np.full((2, 2), 2000, "u2"), "16UC1")


def depths(*metres):
    return image(np.array([metres], "f4"), "32FC1")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("encoding", "kind", "unit"), [("16UC1", "u2", 1000), ("32FC1", "f4", 1)])
def test_depth_agrees_with_numpy(order, padding, encoding, kind, unit):
    random = np.random.default_rng(0)
    pixels = (random.uniform(0.2, 60, (12, 17)) * unit).astype(order + kind)
    holes = random.random(pixels.shape) < 0.2
    pixels[holes] = random.choice([0] if unit > 1 else [0, nan, -1], holes.sum())
    message = image(pixels, encoding, row_padding=padding)
    metres = np.where(holes, nan, pixels.astype(float) / unit)
    for roi, region in (None, metres), ({"rows": (2, -3), "columns": (5, 99)}, metres[2:-3, 5:]):
        assert read(message, "min(depth)", roi=roi) == np.nanmin(region)
        assert read(message, "median(depth)", roi=roi) == np.nanmedian(region)
        assert read(message, "depth", reduce="mean", roi=roi) == approx(np.nanmean(region))
        assert read(message, "count(depth < 20)", roi=roi) == (region < 20).sum()
        assert read(message, "count(depth)", roi=roi) == np.isfinite(region).sum()


def test_infinite_depths_are_too_close_and_too_far():
    assert read(depths(-inf, 2, nan), "min(depth)") == -inf
    assert read(depths(inf, inf), "min(depth)") == read(depths(inf), "mean(depth)") == inf
    assert read(depths(-inf, 2, inf), "mean(depth)") == 1
    assert read(depths(-inf, 2, inf), "min(depth)", clip=True) == 0


@pytest.mark.parametrize("field", ["min(depth)", "count(depth < 1)"])
def test_a_blind_camera_is_no_reading_whatever_empty_says(field):
    for message in depths(nan, 0, nan, 0), image(np.zeros((4, 4), "u2"), "16UC1"):
        with pytest.raises(BadReading, match="blind"):
            read(message, field, roi=LEFT, empty=0)


@pytest.mark.parametrize(("first", "reading"), [(nan, inf), (4, 4)])
def test_a_mostly_invalid_region_is_no_reading_without_empty(first, reading):
    message = depths(first, 0, nan, 5, 5, 5)
    with pytest.raises(BadReading, match="too close"):
        read(message, "min(depth)", roi=LEFT)
    assert read(message, "min(depth)", roi=LEFT, empty=inf) == reading


@pytest.mark.parametrize(
    ("encoding", "kind", "pixel", "brightness"),
    [
        ("mono8", "u1", [51], 0.2),
        ("mono16", ">u2", [13107], 0.2),
        ("bayer_rggb8", "u1", [255], 1),
        ("rgb8", "u1", [255, 255, 255], 1),
        ("rgb8", "u1", [255, 0, 0], 0.299),
        ("bgr8", "u1", [255, 0, 0], 0.114),
        ("bgra8", "u1", [0, 255, 0, 99], 0.587),
        ("rgba16", "<u2", [65535, 65535, 0, 99], 0.886),
        ("yuv422", "u1", [128, 51], 0.2),
        ("yuv422_yuy2", "u1", [51, 128], 0.2),
    ],
)
def test_brightness(encoding, kind, pixel, brightness):
    pixels = np.zeros((2, 6, len(pixel)), kind)
    pixels[:, :3] = pixel
    message = image(pixels, encoding, row_padding=1)
    assert read(message, "min(brightness)", roi=LEFT) == brightness
    assert read(message, "mean(brightness)") == approx(brightness / 2)


@pytest.mark.parametrize(
    ("message", "field", "options", "cause"),
    [
        (WALL, "count(data < 1000)", {}, "single bytes.*'depth'"),
        (WALL, "data[0]", {}, "single bytes.*'depth'"),
        (replace(WALL, encoding="mono16"), "max(data)", {}, "single bytes.*'brightness'"),
        (WALL, "max(brightness)", {}, "16UC1, read 'depth'"),
        (replace(WALL, encoding="rgb8"), "min(depth)", {}, "rgb8, read 'brightness'"),
        (replace(WALL, encoding="nv21"), "max(brightness)", {}, "'nv21' is not read"),
        (replace(WALL, data=WALL.data[:-1]), "min(depth)", {}, "do not add up"),
        (replace(WALL, encoding="32FC1"), "min(depth)", {}, "do not add up"),
        (replace(WALL, height=0, data=WALL.data[:0]), "min(depth)", {}, "no pixels"),
        (WALL, "min(depth)", {"roi": {"rows": (2, 9)}}, "outside the image"),
    ],
)
def test_an_image_that_cannot_be_read_is_set_aside(message, field, options, cause):
    with pytest.raises(BadReading, match=cause):
        read(message, field, empty=0, **options)


def test_the_data_of_an_image_of_bytes_is_still_read():
    grey = image(np.array([[1, 200]], "u1"), "mono8")
    assert read(grey, "max(data)") == read(grey, "data[1]") == 200
    with pytest.raises(ModelError, match="'roi' needs"):
        read(grey, "max(data)", roi=LEFT)
