"""Maps as Nav2 and image editors save them."""

import numpy as np
import pytest

from bayes_filter import DataError, LimitError
from bayes_filter.localization import load_map

Image = pytest.importorskip("PIL.Image")

GREYS = np.array([[0, 205, 254], [80, 100, 255]], np.uint8)
KEYS = {
    "resolution": "0.05",
    "origin": "[-1, 2.5, 0.3]",
    "negate": "0",
    "occupied_thresh": "0.65",
    "free_thresh": "0.196",
}


@pytest.fixture
def saved(tmp_path, write):
    def saved(pixels=GREYS, name="a map.pgm", kind=None, **keys):
        picture = Image.fromarray(pixels)
        (picture.convert(kind) if kind else picture).save(tmp_path / name)
        keys = {"image": name, **KEYS, **keys}
        return write("map.yaml", "".join(f"{k}: {v}\n" for k, v in keys.items() if v is not None))

    return saved


def drawn(path):
    """Top row first, as in the image."""
    floor = load_map(path)
    marks = np.select([floor.occupied, floor.free], ["#", "."], "?")
    return ["".join(row) for row in marks[::-1]]


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"name": "map.png"},
        {"name": "map.bmp"},
        *({"name": "map.png", "kind": kind} for kind in ("RGB", "RGBA", "P", "LA")),
        {"name": "map.png", "pixels": GREYS.astype(np.uint16) * 257},
        {"pixels": 255 - GREYS, "negate": "1"},
        {"pixels": 255 - GREYS, "negate": "true"},
        {"mode": "scale", "negate": "false"},
        {"mode": "raw", "pixels": np.array([[100, 255, 0], [100, 50, 0]], np.uint8)},
    ],
)
def test_the_same_map_in_each_form(saved, how):
    assert drawn(saved(**how)) == ["#?.", "#?."]


@pytest.mark.parametrize(
    "content",
    [
        b"P2\n# CREATOR: GIMP\n3 2\n255\n0 205 254\n80 100 255\n",
        b"P2\r\n3 2\r\n15\r\n0 12 15 # top\r\n4 6 15",
        b"P5 3 2 100 " + bytes([0, 80, 100, 32, 40, 100]),
        b"P5\n3\n# rows\n2\n1000\n" + np.array([0, 800, 999, 300, 400, 1000], ">u2").tobytes(),
    ],
)
def test_a_pgm_in_ascii_or_with_another_maximum(saved, write, content):
    path = saved()
    write("a map.pgm", content)
    assert drawn(path) == ["#?.", "#?."]


def test_its_place_and_thresholds(saved):
    floor = load_map(saved())
    assert (floor.resolution, floor.origin) == (0.05, (-1, 2.5, 0.3))
    assert floor.occupied.tolist() == [[True, False, False]] * 2
    assert drawn(saved(occupied_thresh=0.6, free_thresh=0.25)) == ["#..", "##."]


def test_transparent_is_unknown(saved):
    alpha = np.array([[255, 255, 0], [0, 255, 255]], np.uint8)
    assert drawn(saved(np.dstack([GREYS, alpha]), "map.png")) == ["#??", "??."]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"resolution": None}, "'resolution' is missing"),
        ({"resolution": "0"}, r"map.yaml:2: .*resolution must be above 0"),
        ({"resolution": "0,05"}, "decimals with a point"),
        ({"origin": "[1, 2]"}, "x, y and yaw"),
        ({"negate": "maybe"}, "0, 1, true or false"),
        ({"free_thresh": "25", "occupied_thresh": "65"}, "<= 1"),
        ({"mode": "trinery"}, "did you mean 'trinary'"),
        ({"image": "gone.pgm"}, "gone.pgm: No such file"),
        ({"image": "map.yaml"}, "cannot read the image"),
    ],
)
def test_a_fault_is_named(saved, keys, problem):
    with pytest.raises(DataError, match=problem):
        load_map(saved(**keys))


def test_a_cut_off_image_a_huge_one_and_the_wrong_file(saved, write):
    path = saved()
    with pytest.raises(DataError, match="give the map's YAML file"):
        load_map(write("a map.pgm", b"P5\n30 20\n255\nabc"))
    with pytest.raises(DataError, match="cannot read the image"):
        load_map(path)
    write("a map.pgm", b"P5\n10000 10000\n255\n")
    with pytest.raises(LimitError, match="100,000,000 pixels"):
        load_map(path)
