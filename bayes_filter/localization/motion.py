"""The motion model: odometry shifts each heading's plane of the belief, and its error blurs it."""

from __future__ import annotations

import math

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.localization.grid import HEADINGS, Grid
from bayes_filter.localization.poses import Pose, turned

_TURN = math.tau / HEADINGS
_TAILS = 3.5  # a blur reaches this many standard deviations
_LEAST_BLUR = 0.5  # cells; a narrower blur would lose a shift by part of a cell


class Motion:
    """Moves a belief by a step of odometry, along one axis at a time.

    The error is the same in every direction, so it also suits robots that drive sideways.
    """

    def __init__(self, grid: Grid, noise: float) -> None:
        """`noise` is the odometry's standard deviation, per metre and per radian."""
        self._grid, self._noise = grid, noise
        # All zeros between calls. Memory is only taken up where a belief has been.
        self._sums = np.zeros(HEADINGS * grid.plane, np.float32)

    def forward(
        self, step: Pose, states: Ints, weights: Floats, least: float
    ) -> tuple[Ints, Floats]:
        """Tᵀ · belief, for a belief that is zero outside `states`.

        `step` is in the robot's own frame. Weights below `least` are dropped along the way, and
        so is what leaves the map.
        """
        grid = self._grid
        slip = self._noise * (step.distance + abs(step.yaw) / 2) / grid.resolution
        veer = self._noise * (step.distance / 2 + abs(step.yaw)) / _TURN
        if step.distance / grid.resolution + _TAILS * slip + 4 > grid.reach:
            return states[:0], weights[:0]  # it would cross the margin, and could end anywhere
        x, y = turned(np.array([step[:2]]) / grid.resolution, grid.yaws)
        # Some of the heading's error comes before the shift, and so bends the path.
        for stride, shifts, blur in (
            (grid.plane, np.zeros(HEADINGS), veer),
            (1, x[:, 0], slip),
            (grid.stride, y[:, 0], slip),
            (grid.plane, np.full(HEADINGS, step.yaw / _TURN), veer),
        ):
            states, weights = self._spread(states, weights, stride, shifts, blur)
            kept = (weights > least) & grid.inside[states % grid.plane]
            states, weights = states[kept], weights[kept]
        return states, weights

    def _spread(
        self, states: Ints, weights: Floats, stride: int, shifts: Floats, blur: float
    ) -> tuple[Ints, Floats]:
        """Along the axis whose neighbours are `stride` apart, with a shift for each heading."""
        blur = math.hypot(blur, _LEAST_BLUR)
        radius = math.ceil(_TAILS * blur)
        moves = np.rint(shifts).astype(np.int64) + np.arange(-radius, radius + 1)[:, None]
        shares = np.exp(-0.5 * ((moves - shifts) / blur) ** 2)
        shares /= shares.sum(axis=0)

        headings = states // self._grid.plane
        reached = []
        for move, share in zip(moves * stride, shares, strict=True):
            ends = (states + move[headings]) % len(self._sums)  # headings go round
            before = self._sums[ends]
            after = before + (weights * share[headings]).astype(np.float32)
            self._sums[ends] = after
            reached.append(ends[(before == 0) & (after > 0)])
        states = np.concatenate(reached)
        weights = self._sums[states].astype(float)
        self._sums[states] = 0
        return states, weights
