"""The grid search and the motion and sensor models, against slow and plain calculations."""

import math

import numpy as np
import pytest
from pytest import approx
from support.floors import ANGLES, FLAT, TOUR, Floor, box

from bayes_filter.localization import Pose, Scan, Settings
from bayes_filter.localization.grid_search import Grid
from bayes_filter.localization.motion_model import predict
from bayes_filter.localization.poses import Gaussians
from bayes_filter.localization.sensor_model import LikelihoodField

EXACT = Gaussians(np.array([[1.0, 2.0, 0.7]]), np.zeros((1, 3, 3)))


def test_the_grids_scores_are_those_of_each_beam_from_each_pose():
    floor, cell = Floor([*box(0.12, 0.12, 3.12, 2.12), (2.12, 0.12, 3.12, 0.92)]), 0.2
    plan, settings = floor.map(), Settings(laser_max_range=5)
    grid = Grid(LikelihoodField(plan, settings), settings)
    points = floor.scan(Pose(0.9, 0.9, 0.3)).points[::5]

    walls = (np.argwhere(plan.occupied) + 0.5) @ (1j, 1) * plan.resolution
    distances = abs(grid.centres[..., None] - walls).min(axis=-1) - plan.resolution / 2
    likelihoods = 0.1 + 0.9 * np.exp(-0.5 * (distances.clip(0) / cell) ** 2)
    levels = np.pad(4 * np.log10(10 * likelihoods), 30)
    expected = np.zeros((72, len(grid.free_centres)))
    for heading, point in np.ndindex(72, len(points)):
        ends = (grid.free_centres + points[point] * np.exp(1j * math.radians(5 * heading))) / cell
        expected[heading] += levels[(ends.imag + 30).astype(int), (ends.real + 30).astype(int)]

    # Each beam's score is rounded to a whole level.
    assert grid.scores(points) == approx(expected, abs=len(points) / 2)
    assert np.corrcoef(grid.scores(points).ravel(), expected.ravel())[0, 1] > 0.99
    assert grid.best_poses(points, 1)[0] == approx([0.9, 0.9, 0.3], abs=0.21)


def test_a_prediction_has_the_mean_and_covariance_of_sampled_drives():
    random, step, before = np.random.default_rng(0), Pose(0.8, -0.6, 0.2), np.diag([1, 4, 2]) / 400
    x, y, yaw = random.multivariate_normal(EXACT.means[0], before, 50_000).T
    ends = x + 1j * y + complex(step.x, step.y) * np.exp(1j * yaw)
    samples = np.column_stack([ends.real, ends.imag, yaw + step.yaw])
    after = predict(EXACT._replace(covariances=before[None]), step, noise=0)
    assert after.means[0] == approx(samples.mean(axis=0), abs=0.005)
    assert after.covariances[0] == approx(np.cov(samples.T), abs=0.0006)


def test_a_metre_adds_the_stated_noise_in_one_step_or_in_four():
    pose = EXACT._replace(means=np.zeros((1, 3)))
    whole = predict(pose, Pose(1.0), noise=0.1)
    for _ in range(4):
        pose = predict(pose, Pose(0.25), noise=0.1)
    assert [each.covariances[0, 0, 0] ** 0.5 for each in (whole, pose)] == approx([0.1] * 2, 0.1)


@pytest.mark.parametrize("slant", [0.0, 0.3, 0.8])
def test_a_bare_wall_corrects_the_pose_across_it_and_not_along_it(slant):
    placing = Pose(3.02, 0.52, slant)
    floor = Floor(box(0, 0, 30, 2)).moved(placing)
    scan = Scan.from_ranges(floor.ranges(placing.then(Pose(15, 1)), reach=5), ANGLES)
    prior = Gaussians(np.array([placing.then(Pose(15.2, 1.15))]), np.eye(3)[None] * 0.02)
    posterior = LikelihoodField(floor.map(), Settings()).match(scan.thinned(0.2, 60, 20), prior)

    assert placing.step_to(Pose(*posterior.means[0])) == approx((15.2, 1, 0), abs=0.02)
    along = np.array([math.cos(slant), math.sin(slant), 0])
    across = np.array([-along[1], along[0], 0])
    assert along @ posterior.covariances[0] @ along == approx(0.02, rel=0.02)
    assert across @ posterior.covariances[0] @ across < 0.0005


def test_a_beam_that_stops_short_costs_less_than_one_through_a_wall():
    field, angles = LikelihoodField(FLAT.map(), Settings()), np.linspace(-0.2, 0.2, 10)
    pose = TOUR[0]._replace(yaw=0)  # 2.5 m from a wall, with a room behind it
    to_wall = FLAT.ranges(pose, angles=angles)
    scans = [Scan.from_ranges(to_wall + extra, angles) for extra in (0, -1)]
    pose = np.array([pose])
    assert [field.fits(scan, pose).item() for scan in scans] == approx([1, 0], abs=0.02)
    assert field.fits(Scan.from_ranges(to_wall[:4] + 1.2, angles[:4]), pose) == approx(-0.5, 0.02)
