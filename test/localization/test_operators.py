"""The grid's operators against a T and an O that are written out, entry by entry."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from support.floors import Floor, box

from bayes_filter.inference.belief import Belief, Likelihood
from bayes_filter.inference.transitions import Chain, Forgetful, from_matrix
from bayes_filter.localization import Pose
from bayes_filter.localization.grid import Grid
from bayes_filter.localization.selective import ANYWHERE, GridFilter

CELL, NOISE, FORGET, TURN = 0.5, 0.1, 0.01, math.tau / 72
FLOOR = Floor([*box(0.12, 0.12, 3.12, 2.12), (2.12, 0.12, 3.12, 0.92)])
POSES = [Pose(0.9, 0.9, 0.3), Pose(1.6, 1.2, -0.2), Pose(1.5, 1.6, 0.9), Pose(2.4, 1.4, 3.0)]


class WrittenOut:
    """States are numbered by heading, row and column."""

    def __init__(self):
        self.grid = grid = Grid(FLOOR.map(), CELL, 8.0)
        cells = np.flatnonzero(grid.inside)
        self.states = (np.arange(72)[:, None] * grid.plane + cells).ravel()
        self.anywhere = np.tile(np.isin(cells, grid.free_cells), 72) / grid.size

    def transitions(self, step):
        slip = NOISE * (step.distance + abs(step.yaw) / 2) / CELL
        veer = NOISE * (step.distance / 2 + abs(step.yaw)) / TURN
        rows, columns = self.grid.rows, self.grid.columns
        shifts = [Pose(yaw=heading * TURN).then(step) for heading in range(72)]
        drive = sparse.block_diag(
            [np.kron(blur(rows, s.y / CELL, slip), blur(columns, s.x / CELL, slip)) for s in shifts]
        )
        before, after = (
            sparse.kron(blur(72, turn, veer, wrap=True), sparse.identity(rows * columns))
            for turn in (0, step.yaw / TURN)
        )
        return before, drive, after

    def log_likelihood(self, points):
        poses, total = self.grid.poses(self.states), 0.0
        clearance = np.pad(self.grid.at_cells(self.grid.clearance), 30, constant_values=99)
        for x, y in points:
            cos, sin = np.cos(poses[:, 2]), np.sin(poses[:, 2])
            column = np.floor((poses[:, 0] + cos * x - sin * y) / CELL).astype(int)
            row = np.floor((poses[:, 1] + sin * x + cos * y) / CELL).astype(int)
            hit = np.exp(-0.5 * (clearance[row + 30, column + 30].astype(float) / CELL) ** 2)
            level = math.log(10) / 4
            total += 0.5 * level * np.rint(np.log(0.1 + 0.9 * hit) / level)
        return total

    def predict(self, belief, step):
        """What leaves the map is put down anywhere, by way of one more state."""
        links = []
        for moves in self.transitions(step):
            lost = 1 - np.asarray(moves.sum(axis=1))
            whole = sparse.bmat([[moves, lost.clip(0)], [None, np.ones((1, 1))]], "csr")
            whole.eliminate_zeros()
            links.append((from_matrix(whole), 1))
        forgetful = Forgetful(Chain(links, len(belief) + 1), FORGET, np.append(self.anywhere, 0))
        moved = Belief(np.append(belief, 0)).predict(forgetful).probabilities
        return moved[:-1] + moved[-1] * self.anywhere

    def update(self, belief, points):
        return Belief(belief).update([Likelihood(self.log_likelihood(points))])[0].probabilities

    def dense(self, belief):
        values = belief.rest * self.anywhere
        values[self.states.searchsorted(belief.states)] += belief.weights
        return values


def blur(size, shift, deviation, wrap=False):
    deviation = math.hypot(deviation, 0.5)
    radius = math.ceil(3.5 * deviation)
    moves = range(round(shift) - radius, round(shift) + radius + 1)
    shares = np.array([math.exp(-0.5 * ((move - shift) / deviation) ** 2) for move in moves])
    matrix = np.zeros((size, size))
    for start in range(size):
        for move, share in zip(moves, shares / shares.sum(), strict=True):
            if wrap or 0 <= start + move < size:
                matrix[start, (start + move) % size] += share
    return matrix


@pytest.fixture(scope="module")
def exact():
    return WrittenOut()


def points_at(pose):
    return FLOOR.scan(pose).points[::5]


def test_with_every_state_listed_it_is_the_ordinary_filter(exact):
    ours = GridFilter(exact.grid, NOISE, FORGET, most=10**6)
    ours.least = 0
    belief, expected = ANYWHERE, exact.anywhere
    for last, pose in zip([None, *POSES], POSES, strict=False):
        if last:
            belief = ours.predict(belief, last.step_to(pose))
            expected = exact.predict(expected, last.step_to(pose))
            assert exact.dense(belief) == approx(expected, rel=1e-4, abs=1e-12)
        belief = ours.update_everywhere(belief, points_at(pose))[0]
        expected = exact.update(expected, points_at(pose))
        assert exact.dense(belief) == approx(expected, rel=1e-4, abs=1e-12)


@pytest.mark.parametrize("most", [5, 5000])
def test_what_is_not_listed_is_in_the_rest(exact, most):
    ours, points = GridFilter(exact.grid, NOISE, FORGET, most), points_at(POSES[0])
    belief = ours.update_everywhere(ANYWHERE, points)[0]
    expected = exact.update(exact.anywhere, points)
    listed = exact.states.searchsorted(belief.states)
    others = np.delete(expected, listed)
    assert belief.weights == approx(expected[listed]) and belief.rest == approx(others.sum())
    assert len(listed) <= most and others.max() <= belief.weights.min() * (1 + 1e-9)
    assert most == 5 or belief.rest < FORGET


def test_tracking_is_the_same_update_given_that_the_robot_is_in_a_listed_state(exact):
    ours, points = GridFilter(exact.grid, NOISE, FORGET, 50), points_at(POSES[1])
    first = ours.update_everywhere(ANYWHERE, points_at(POSES[0]))[0]
    prior = ours.predict(first, POSES[0].step_to(POSES[1]))
    listed = exact.dense(prior) - prior.rest * exact.anywhere
    expected = exact.update(listed.clip(0), points)
    assert exact.dense(ours.update_listed(prior, points)[0]) == approx(expected, abs=1e-12)
