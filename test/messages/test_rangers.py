"""What a LaserScan's or a Range's numbers mean."""

from dataclasses import replace
from math import inf, nan, tau

import numpy as np
import pytest
from support.bag_writer import header, make, scan
from support.reading import noting, read, reader

from bayes_filter.errors import BadReading
from bayes_filter.messages.ranges import scan_ranges


def sonar(distance, low=0.02, high=4.0):
    return make("sensor_msgs/Range", header(), 0, 0.1, low, high, distance, 0.0)


def test_rep_117():
    beams = scan([inf, -inf, 11, 2, nan, 0.05, 0])
    np.testing.assert_equal(scan_ranges(beams), [inf, -inf, inf, 2, nan, nan, nan])
    assert [read(beams, f"ranges[{i}]") for i in range(4)] == [inf, -inf, inf, 2]
    assert [read(beams, f"ranges[{i}]", clip=True) for i in range(4)] == [10, 0.1, 10, 2]
    assert read(scan([nan, 0.0, 3, inf]), "ranges", reduce="min") == 3
    assert read(scan([2, inf, nan]), "ranges", reduce="mean") == 6
    assert read(scan([inf, 12]), "ranges", reduce="mean") == inf
    assert read(scan([2, inf, -inf, nan, 12]), "ranges", reduce="count") == 2
    assert read(scan([inf]), "ranges", reduce="count") == 0
    assert read(sonar(5.0), "range") == inf


def test_a_fixed_distance_ranger_needs_bins():
    assert read(sonar(-inf, 0.5, 0.5), "range") == -inf
    with pytest.raises(BadReading, match="fixed-distance"):
        read(sonar(-inf, 0.5, 0.5), "range", clip=True)


@pytest.mark.parametrize(
    ("message", "path", "how"),
    [
        (scan([nan, nan]), "ranges", "min"),
        (scan([nan, 0]), "ranges", "mean"),
        (scan([nan, nan]), "ranges", "count"),
        (scan([1, nan]), "ranges[1]", None),
        (replace(scan([0, 0]), range_min=0.0), "ranges", "min"),
        (sonar(nan), "range", None),
        (sonar(0.0), "range", None),
    ],
)
def test_no_return_is_no_reading_unless_empty_says_what_it_means(message, path, how):
    assert read(message, path, reduce=how, empty=inf) == inf
    with pytest.raises(BadReading, match=r"no return .* to (10|4) m$"):
        read(message, path, reduce=how)


@pytest.mark.parametrize(
    ("message", "path", "options", "cause"),
    [
        (sonar(0.01), "range", {}, r"below .* 0\.02 to 4 m"),
        (sonar(-1.0, 0.0, 0.0), "range", {}, "unset"),
        (scan([nan, 0.05]), "ranges", {"reduce": "min"}, r"below .* 0\.1 to 10 m"),
        (sonar(1.0, 4.0, 0.02), "range", {}, "make no sense"),
        (sonar(1.0, 0.0, nan), "range", {}, "make no sense"),
        (scan([]), "ranges", {"reduce": "min"}, "no beams"),
        (scan([1]), "ranges", {"reduce": "min", "sector": (2, 3)}, "no beams"),
        (scan([1]), "ranges[3]", {}, "past the end"),
    ],
)
def test_a_fault_never_looks_like_open_space(message, path, options, cause):
    with pytest.raises(BadReading, match=cause):
        read(message, path, empty=inf, **options)


@pytest.mark.parametrize(
    ("ranges", "close"),
    [
        ([5, 0.09, 0.05, 0.02, 5], [1, 2, 3]),
        ([0.05, 0.05, 5, 0.05, 0.05], []),
        ([5, 0.05, 0.019, 0.05, 0.05], []),
        ([0.01] * 5, []),
        ([0.05, 0.05, 0.1, 0.05, 0.05, 0.05, 0.05], [3, 4, 5, 6]),
    ],
)
def test_three_neighbouring_beams_under_the_minimum_are_too_close(ranges, close):
    message = replace(scan(ranges), range_min=float(np.float32(0.1)))
    assert np.flatnonzero(scan_ranges(message) == -inf).tolist() == close
    if close:
        assert read(message, "ranges", reduce="min") == read(message, "ranges[3]") == -inf
        assert read(message, "count(ranges < 0.09)") == len(close)
        assert read(message, "ranges", reduce="min", clip=True) == message.range_min


def test_close_beams_count_across_a_sectors_edge_and_a_rings_seam():
    ring = scan([0.05, 0.05, 5, 5, 5, 5, 5, 0.05], 0, tau / 8)
    assert read(ring, "ranges", sector=(0.7, 2), reduce="min") == -inf
    assert read(ring, "ranges", sector=(1, 3), reduce="min") == 5
    assert read(replace(ring, angle_increment=0.5), "ranges", reduce="min") == 5


def test_the_angles_of_close_beams_are_named_if_they_are_read():
    heard = []
    message = scan([0.05] * 3 + [5] * 4 + [0.05] * 4, -0.5)
    for sector in (-1, 1), (0, 1), (-0.25, 0.15):
        read(message, "ranges", sector=sector, reduce="min", warn=noting(heard))
    assert len(heard) == 2
    assert "from -0.50 to -0.30, 0.20 to 0.50 rad" in heard[0]
    assert "from 0.20 to 0.50 rad" in heard[1]
    clockwise = scan([5] * 4 + [0.05] * 3, 0.5, -0.1)
    read(clockwise, "ranges", reduce="min", warn=noting(heard))
    assert "from -0.10 to 0.10 rad" in heard[2]


def test_one_range_under_the_minimum_is_too_close():
    assert read(sonar(0.1, low=0.2), "range", empty=inf) == -inf
    assert read(sonar(0.1, low=0.2), "range", clip=True) == 0.2


def test_limits_left_at_zero_are_unset():
    assert read(sonar(2.5, 0.0, 0.0), "range") == read(sonar(2.5, 0.1, 0.0), "range") == 2.5
    unset = replace(scan([0, 30, 50, inf]), range_min=0.0, range_max=0.0)
    assert [read(unset, "ranges", reduce=how) for how in ("min", "mean", "max")] == [30, 40, inf]


def test_a_range_that_measures_down_to_zero_may_be_touching():
    assert read(sonar(0.0, low=0.0), "range") == 0
    assert read(sonar(0.0, low=0.0), "range", empty=inf) == inf


def test_changing_limits_give_few_distinct_problems():
    read_range, problems = reader(sonar(0), "range"), set()
    for high in range(1, 200):
        with pytest.raises(BadReading) as caught:
            read_range(sonar(nan, high=float(high)))
        problems.add(str(caught.value))
    assert len(problems) < 10
