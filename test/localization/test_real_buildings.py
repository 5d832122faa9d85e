"""The public logs of two buildings. The benchmark makes many more such trials."""

import numpy as np
import pytest
from support import needs_data
from support.floors import Log, is_found, mirrored, with_people

from bayes_filter.localization import GridLocalizer, Scan

pytestmark = needs_data


@pytest.fixture(scope="module", params=["intel", "csail"])
def log(request):
    return Log.read(request.param)


def test_tracking(log):
    localizer, rows = GridLocalizer(log.map()), range(100, 200)
    estimates = [localizer.update(log.odometry[row], log.scan(row)) for row in rows]
    errors = [log.truth[r].step_to(e.pose).distance for r, e in zip(rows, estimates, strict=True)]
    assert np.median(errors) < 0.05 and max(errors[1:]) < 0.5
    assert np.mean([each.localized for each in estimates]) > 0.95 and localizer.searches < 25


def test_a_crowd_and_a_slip_together_cost_only_a_few_scans():
    """At times CSAIL's odometry turns half a radian too far."""
    log, random = Log.read("csail"), np.random.default_rng(0)
    localizer, localized = GridLocalizer(log.map()), []
    localizer.set_pose(log.truth[0], np.diag([0.25, 0.25, 0.07]))
    for odometry, ranges, truth in zip(log.odometry, log.ranges, log.truth, strict=True):
        scan = Scan.from_ranges(with_people(ranges, log.angles, 5, random), log.angles)
        estimate = localizer.update(odometry, scan)
        assert truth.step_to(estimate.pose).distance < 1 or not estimate.localized
        localized.append(estimate.localized)
    assert np.mean(localized) > 0.9


def test_found_within_two_scans_each_time_it_is_carried(log):
    localizer, odometry = GridLocalizer(log.map()), log.odometry[0]
    for start in np.random.default_rng(3).integers(1, len(log.truth) - 2, 15):
        for row in start, start + 1:
            odometry = odometry.then(log.odometry[row - 1].step_to(log.odometry[row]))
            estimate = localizer.update(odometry, log.scan(row))
            assert is_found(estimate.pose, log.truth[row], 1, 30) or not estimate.localized
        assert is_found(estimate.pose, log.truth[row])


def test_the_other_buildings_map(log):
    localizer = GridLocalizer(Log.read({"intel": "csail", "csail": "intel"}[log.name]).map())
    assert not any(
        localizer.update(log.odometry[r], log.scan(r)).localized for r in range(150, 180)
    )


def test_a_mirrored_map_on_which_many_places_fit_fairly():
    log = Log.read("intel")
    localizer, rows = GridLocalizer(mirrored(log.map())), range(130, 240)
    assert not any(localizer.update(log.odometry[r], log.scan(r)).localized for r in rows)
