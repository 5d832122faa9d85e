"""The localizer on made-up floors, where the true pose is known."""

import numpy as np
import pytest
from pytest import approx
from support.floors import (
    ANGLES,
    FLAT,
    LAPS,
    TOUR,
    Floor,
    box,
    is_found,
    many_twins,
    odometry_of,
    offices,
    path,
    twins,
    with_people,
)

from bayes_filter import DataError, LimitError
from bayes_filter.localization import GridLocalizer, OccupancyMap, Pose, Scan, Settings

STILL = Pose(3.0, -8.0, 1.0)  # any odometry, for a robot that does not drive
CLOSE = np.diag([0.25, 0.25, 0.07])  # the covariance that RViz sends
CLUTTERED = Floor([*FLAT.walls, *box(8, 2.6, 9.5, 3.2), *box(6, 5.2, 8, 5.8)])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def localizer():
    return GridLocalizer(FLAT.map())


def drive(localizer, floor, poses, random):
    steps = zip(odometry_of(poses, random), poses, strict=True)
    return [localizer.update(odometry, floor.scan(pose, random)) for odometry, pose in steps]


def test_it_is_found_at_once_and_followed_without_searching_again(localizer, random):
    estimates = drive(localizer, FLAT, TOUR, random)
    assert all(is_found(e.pose, truth, 0.05, 1) for e, truth in zip(estimates, TOUR, strict=True))
    assert all(each.localized and each.confidence > 0.95 for each in estimates)
    assert localizer.searches == 1
    assert np.sqrt(estimates[-1].covariance.diagonal()).max() < 0.2


def test_a_maps_origin_moves_it_but_its_yaw_is_ignored(random):
    origin = Pose(-30.0, 12.0)
    with pytest.warns(UserWarning, match=r"yaw of the map's origin, 2\.2, is ignored"):
        localizer = GridLocalizer(FLAT.map(origin._replace(yaw=2.2)))
    estimate = drive(localizer, FLAT, TOUR[:3], random)[-1]
    assert is_found(estimate.pose, origin.then(TOUR[2]), 0.05, 1)
    cells = localizer.belief()
    row, column = (np.array(np.unravel_index(cells.argmax(), cells.shape)) + 0.5) * 0.2
    peak = localizer.grid.origin.then(Pose(column, row))
    assert cells.sum() == approx(1) and peak[:2] == approx(estimate.pose[:2], abs=0.25)


def test_driving_sideways_and_backwards(localizer, random):
    poses = [pose._replace(yaw=2.0 + 0.03 * n) for n, pose in enumerate(TOUR)]
    estimates = drive(localizer, FLAT, poses, random)
    assert all(is_found(e.pose, truth, 0.05, 1) for e, truth in zip(estimates, poses, strict=True))
    assert localizer.searches == 1


def test_a_laser_that_is_off_centre_and_turned(localizer):
    laser, truth = Pose(0.4, -0.25, 2.5), Pose(8, 4, 0.7)
    scan = Scan.from_ranges(FLAT.ranges(truth.then(laser)), ANGLES, laser)
    assert is_found(localizer.update(STILL, scan).pose, truth, 0.05, 1)


def test_the_pose_follows_moves_too_small_for_an_update(localizer, random):
    poses = list(path((6, 4), (7, 4.5), spacing=0.02))
    estimates = drive(localizer, FLAT, poses, random)
    assert all(is_found(e.pose, truth, 0.04, 1) for e, truth in zip(estimates, poses, strict=True))


@pytest.mark.parametrize("parked", [True, False])
def test_carried_away_it_is_false_before_it_is_true_elsewhere(localizer, random, parked):
    odometry = odometry_of(TOUR, random)
    for row in range(12, 16):
        assert localizer.update(odometry[row], FLAT.scan(TOUR[row], random)).localized
    estimates = []
    for row in range(16, 19):
        truth = TOUR[40 if parked else row + 24]
        estimates.append(
            localizer.update(odometry[15 if parked else row], FLAT.scan(truth, random))
        )
        assert is_found(estimates[-1].pose, truth)
    assert [each.localized for each in estimates] == [False, True, True]
    assert [each.is_new_place for each in estimates] == [False, True, False]
    assert np.sqrt(estimates[1].covariance.diagonal()).max() < 0.05


@pytest.mark.parametrize("driven", [0, 0.3])
def test_carried_to_a_room_where_half_of_the_scan_still_fits(random, driven):
    floor = Floor([*box(0.52, 0.52, 6.52, 5.52), *box(8.52, 0.52, 13.52, 4.52)])
    localizer, here = GridLocalizer(floor.map()), Pose(3, 2.5)
    localizer.set_pose(here, CLOSE)
    assert localizer.update(Pose(), all_round(floor, here, random)).localized
    there = Pose(here.x + 8 + driven, here.y)
    estimates = [localizer.update(Pose(driven), all_round(floor, there, random)) for _ in range(5)]
    assert not any(each.localized and not is_found(each.pose, there) for each in estimates)


def all_round(floor, pose, random, people=0):
    angles = np.linspace(-np.pi, np.pi, 1000, endpoint=False)
    ranges = with_people(floor.ranges(pose, random, angles), angles, people, random)
    return Scan.from_ranges(ranges, angles)


def test_it_stays_in_an_office_that_has_come_to_look_like_another(random):
    floor, here = offices(), Pose(6.5, 4.5, 0.3)
    localizer = GridLocalizer(floor.map())
    localizer.set_pose(here, CLOSE)
    for step in range(8):
        odometry = Pose(0.1 * step, 0.08 * step, 0.16 * step)
        estimate = localizer.update(
            odometry, all_round(floor, Pose(4).then(here).then(odometry), random)
        )
        assert estimate.localized and is_found(estimate.pose, here.then(odometry), 0.1, 2)
    assert localizer.searches == 0


def test_a_given_pose_needs_only_a_fair_fit(localizer, random):
    """Or a robot in a changed room would get no transform, and could never drive out of it."""
    truth = TOUR[20]
    scan = CLUTTERED.scan(truth, random)
    estimate = localizer.update(STILL, scan)
    assert 0.65 < estimate.fit < 0.85 and not estimate.localized
    localizer.set_pose(truth.then(Pose(0.3, 0.2, 0.1)), CLOSE)
    assert all(localizer.update(STILL, scan).localized for _ in range(6))
    localizer.set_pose(TOUR[0], CLOSE)
    assert not localizer.update(STILL, scan).localized


def test_turning_on_the_spot_barely_changes_the_odds_between_two_rooms(random):
    floor = twins((9.1, 0))
    localizer, odds = GridLocalizer(Floor([*floor.walls, *box(14, 3.5, 14.9, 4.4)]).map()), []
    for yaw in np.linspace(0, np.pi, 13):
        scan = all_round(
            Floor([*floor.walls, *box(3, 0.6, 4, 1)]), LAPS[5]._replace(yaw=yaw), random
        )
        confidence = localizer.update((0, 0, yaw), scan).confidence
        odds.append(confidence / (1 - confidence))
    assert 1.1 < odds[0] < 10 and max(odds) < 1.5 * odds[0]


def test_it_recovers_soon_after_a_long_drive_off_the_map(localizer, random):
    away = [Scan.from_ranges(2.5 + np.sin(5 * ANGLES + n), ANGLES) for n in range(12)]
    assert not any(localizer.update((n, 0, 0), scan).localized for n, scan in enumerate(away))
    estimates = drive(localizer, FLAT, TOUR[:16], random)
    assert estimates[-1].localized and is_found(estimates[-1].pose, TOUR[15])


def test_odometry_that_starts_again_from_zero(localizer):
    localizer.update((500, 300, 1), FLAT.scan(TOUR[10]))
    assert is_found(localizer.update((0, 0, 0), FLAT.scan(TOUR[11])).pose, TOUR[11])


def test_a_parked_robot_taken_off_the_map_is_lost_at_once(localizer):
    assert localizer.update(STILL, FLAT.scan(TOUR[20])).localized
    elsewhere = Scan.from_ranges(2.5 + np.sin(5 * ANGLES), ANGLES)
    assert not any(localizer.update(STILL, elsewhere).localized for _ in range(6))
    back = [localizer.update(STILL, FLAT.scan(TOUR[20])) for _ in range(4)]
    assert back[-1].localized and not any(each.is_new_place for each in back)


def test_standing_still_does_not_make_it_surer(random):
    floor = twins((9.1, 0))
    localizer, scan = GridLocalizer(floor.map()), floor.scan(LAPS[0])
    first, belief = localizer.update(STILL, scan), localizer.belief()
    for _ in range(8):
        estimate = localizer.update(STILL + random.normal(0, 1e-4, 3), scan)
    assert localizer.searches > 1
    assert estimate.confidence == first.confidence and (localizer.belief() == belief).all()


@pytest.mark.parametrize(
    ("shift", "turn"), [((9, 0), 0), ((9.1, 0.1), 0), ((9.07, 1.13), 0), ((11.3, 0.4), 0.48)]
)
def test_a_room_with_a_twin_however_it_lies_on_the_grid(random, shift, turn):
    floor = twins(shift, turn)
    estimates = drive(GridLocalizer(floor.map()), floor, LAPS[::3], random)
    assert not any(each.localized for each in estimates)
    for truth in LAPS[::3][-1], Pose(*shift, turn).then(LAPS[::3][-1]):
        assert any(is_found(each, truth) for each in estimates[-1].hypotheses)
    assert estimates[-1].covariance[0, 0] > 4


def test_twenty_twins(random):
    floor = many_twins()
    estimates = drive(GridLocalizer(floor.map()), floor, LAPS[:30], random)
    assert max(each.confidence for each in estimates) < 0.3


def test_twin_corridors_until_a_difference_comes_into_view(random):
    corridor = [*box(0.52, 0.52, 40.52, 2.52), *box(4, 0.52, 4.6, 0.9), *box(11, 0.52, 11.6, 0.9)]
    floor = Floor([*corridor, *np.add(corridor, [0.13, 5.07] * 2), *box(33, 1.7, 36, 2.52)])
    poses = list(path((2, 1.3), (32, 1.2), spacing=0.5))
    estimates = drive(GridLocalizer(floor.map()), floor, poses, random)
    assert not any(each.localized for each in estimates[:20])
    assert estimates[-1].localized and is_found(estimates[-1].pose, poses[-1])


def test_a_cold_start_in_a_bare_corridor(random):
    floor = Floor(box(0.52, 0.52, 70.52, 2.62))
    poses = list(path((28, 1.3), (40, 1.6)))
    assert not any(
        each.localized for each in drive(GridLocalizer(floor.map()), floor, poses, random)
    )


@pytest.mark.parametrize("room", [Pose(), Pose(9.1, 0.1)])
def test_a_given_pose_picks_a_twin(random, room):
    floor, origin = twins((9.1, 0.1)), Pose(5, -7)
    localizer = GridLocalizer(floor.map(origin))
    localizer.set_pose(origin.then(room).then(LAPS[0]).then(Pose(0.3, -0.3, 0.2)), CLOSE)
    estimates = drive(localizer, floor, LAPS[:20], random)
    assert all(each.localized for each in estimates)
    assert is_found(estimates[-1].pose, origin.then(room).then(LAPS[19]))
    localizer.reset()
    assert not localizer.update(STILL, floor.scan(LAPS[0])).localized


def test_a_rough_pose_picks_a_twin():
    floor = twins((20, 0))
    localizer = GridLocalizer(floor.map())
    localizer.set_pose((24, 3, 1), np.diag([9, 9, 9]))
    estimate = localizer.update(STILL, floor.scan(LAPS[0]))
    assert estimate.localized and is_found(estimate.pose, Pose(20).then(LAPS[0]))


def test_the_scans_overrule_a_wrong_pose(localizer, random):
    localizer.set_pose((12, 4, 0), np.zeros((3, 3)))
    estimate = drive(localizer, FLAT, TOUR[:3], random)[-1]
    assert estimate.localized and is_found(estimate.pose, TOUR[2])


def test_the_wrong_map(localizer, random):
    assert not any(each.localized for each in drive(localizer, twins((9, 0)), LAPS[:30], random))


def test_the_wrong_map_with_a_laser_that_sees_only_plain_corners(random):
    localizer, angles = GridLocalizer(offices().map()), np.radians(np.arange(-180, 180))
    for pose in TOUR:
        ranges = FLAT.ranges(pose, random, angles)
        estimate = localizer.update(pose, Scan.from_ranges(ranges * (ranges < 3.5), angles))
        assert not (estimate and estimate.localized)


def test_people_in_view(localizer, random):
    localized = []
    for odometry, truth in zip(odometry_of(TOUR, random), TOUR, strict=True):
        ranges = with_people(FLAT.ranges(truth, random), ANGLES, 5, random)
        estimate = localizer.update(odometry, Scan.from_ranges(ranges, ANGLES))
        assert is_found(estimate.pose, truth, 0.1, 3)
        localized.append(estimate.localized)
    assert all(localized[10:])


@pytest.mark.parametrize("reading", [np.nan, np.inf, 0.0, 0.05, 500.0])
def test_a_blind_laser_gives_no_estimate(localizer, reading):
    localizer.update(STILL, FLAT.scan(TOUR[0]))
    assert localizer.update(STILL, Scan.from_ranges(np.full(181, reading), ANGLES)) is None


def test_a_fine_map_and_a_coarse_grid():
    coarse = FLAT.map()
    occupied, free = (np.kron(m, np.ones((5, 5), bool)) for m in (coarse.occupied, coarse.free))
    for floor, resolution in (OccupancyMap(occupied, free, 0.01, Pose()), 0.2), (coarse, 0.4):
        estimate = GridLocalizer(floor, Settings(resolution)).update(STILL, FLAT.scan(TOUR[20]))
        assert is_found(estimate.pose, TOUR[20], 0.1, 2)


def test_a_map_that_is_too_large_is_told_what_would_fit():
    values = np.zeros((400, 600), np.int8)
    values[::50] = 100
    floor = OccupancyMap.from_occupancy(values, 0.5)
    with pytest.raises(LimitError, match=r"302 m by 202 m .* a resolution of 0\.4 would fit"):
        GridLocalizer(floor)
    GridLocalizer(floor, Settings(resolution=0.4))


@pytest.mark.parametrize(("value", "problem"), [(-1, "empty"), (0, "no walls"), (100, "no free")])
def test_a_map_with_nothing_to_go_by(value, problem):
    with pytest.raises(DataError, match=problem):
        GridLocalizer(OccupancyMap.from_occupancy(np.full((40, 40), value), 0.05))


@pytest.mark.parametrize(
    ("misuse", "problem"),
    [
        (lambda it: it.set_pose((90, 0, 0), CLOSE), "not in the map's free space"),
        (lambda it: it.set_pose((np.nan, 0, 0), CLOSE), "finite"),
        (lambda it: it.set_pose((3, 3, 0), -CLOSE), "negative variance"),
        (lambda it: it.update((np.nan, 0, 0), FLAT.scan(TOUR[0])), "odometry must be finite"),
        (lambda _: Scan.from_ranges([1, 2], [0]), "do not match"),
        (lambda _: Settings(resolution=0), "resolution must be from"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(localizer, misuse, problem):
    localizer.update(STILL, FLAT.scan(TOUR[0]))
    belief = localizer.belief()
    with pytest.raises(DataError, match=problem):
        misuse(localizer)
    assert (localizer.belief() == belief).all()
