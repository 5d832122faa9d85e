"""Between a belief on the grid and the shapes that ROS speaks in: a Gaussian, and an image."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError
from bayes_filter.localization.grid import HEADINGS, Grid
from bayes_filter.localization.poses import Pose, offsets
from bayes_filter.localization.selective import GridBelief

_DOUBT = 0.01  # the chance that a pose which someone gives is simply wrong
_MOST_CELLS = 3000  # around such a pose, which is more than a belief can list


def around(grid: Grid, pose: Pose, spread: ArrayLike) -> GridBelief:
    """A Gaussian belief, from a pose in the map frame and its covariance (3, 3)."""
    spread = np.asarray(spread, float)
    if spread.shape != (3, 3) or not np.isfinite([*pose, *spread.flat]).all():
        raise DataError("a pose needs a finite x, y and yaw, and a finite covariance of 3 by 3")
    turn = _rotation(-grid.origin.yaw)
    spread = turn @ spread @ turn.T + _half_a_cell(grid)
    if np.linalg.eigvalsh(spread).min() <= 0:
        raise DataError("a pose's covariance must have no negative variance")
    centre = grid.origin.step_to(pose)
    distances = np.hypot(*offsets(grid.poses(grid.free_cells), centre).T[:2])
    if distances.min() > 1 + 3 * math.sqrt(spread[0, 0] + spread[1, 1]):
        raise DataError(f"the pose ({pose.x:.2f}, {pose.y:.2f}) is not in the map's free space")

    cells = grid.free_cells[np.argsort(distances)[:_MOST_CELLS]]
    states = (np.arange(HEADINGS)[:, None] * grid.plane + cells).ravel()
    apart = offsets(grid.poses(states), centre)
    squares = (apart @ np.linalg.inv(spread) * apart).sum(axis=1)
    weights = np.exp(-0.5 * (squares - squares.min()))
    return GridBelief(states, weights * (1 - _DOUBT) / weights.sum())


def covariance(grid: Grid, belief: GridBelief, centre: Floats) -> Floats:
    """Of the belief about a pose on the grid, along the axes of the map frame: (3, 3)."""
    apart = offsets(grid.poses(belief.states), centre)
    sides = np.array([grid.columns * grid.resolution, grid.rows * grid.resolution, math.tau])
    anywhere = np.diag(sides**2 / 12)  # roughly: that of an even spread over the map's rectangle
    spread = apart.T * belief.weights @ apart + belief.rest * anywhere + _half_a_cell(grid) / 16
    turn = _rotation(grid.origin.yaw)
    return np.asarray(turn @ spread @ turn.T)


def by_cell(grid: Grid, belief: GridBelief) -> Floats:
    """The probability of each cell: (rows, columns)."""
    plane = np.bincount(belief.states % grid.plane, belief.weights, grid.plane).astype(float)
    plane[grid.free_cells] += belief.rest / len(grid.free_cells)
    return grid.without_margin(plane)


def _half_a_cell(grid: Grid) -> Floats:
    return np.diag(np.array([grid.resolution, grid.resolution, math.tau / HEADINGS]) ** 2 / 4)


def _rotation(yaw: float) -> Floats:
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
