"""The peaks of a belief, each looked at more closely than the grid allows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats, Ints
from bayes_filter.localization.field import LEVELS, NATS_PER_LEVEL
from bayes_filter.localization.grid import Grid
from bayes_filter.localization.matching import fits, refined
from bayes_filter.localization.poses import offsets, wrapped
from bayes_filter.localization.scans import Scan
from bayes_filter.localization.selective import GridBelief

MAX_PLACES = 12
TIE = 0.05  # fits that differ by less are the same, as far as a map can tell
_RADIUS, _ANGLE = 3.75, 0.5  # the size of a place, in cells and in radians


class Places(NamedTuple):
    """The most probable places, best first."""

    poses: Floats  # (places, 3), in the grid's coordinates
    probabilities: Floats
    fits: Floats


def weigh_places(
    grid: Grid, posterior: GridBelief, priors: Floats, scan: Scan
) -> tuple[GridBelief, Places]:
    """Find the places, and share their probability out again by how the scan fits at each.

    Of two identical rooms, one always lines up better with the cells. On the grid alone it would
    gain a little with every scan, until the filter was sure of it for no reason.
    """
    peaks, peak_of_state = _peaks(grid, posterior)
    poses = refined(grid, scan, peaks)
    first_alike = [near(grid, poses, pose)[0] for pose in poses]  # two peaks may lead to one pose
    distinct, place_of_peak = np.unique(first_alike, return_inverse=True)
    poses, placed = poses[distinct], np.flatnonzero(peak_of_state >= 0)
    place = place_of_peak[peak_of_state[placed]]

    fit = fits(grid, scan, poses)
    shortfall = np.maximum(fit.max() - fit - TIE, 0) * len(scan.points) * LEVELS * NATS_PER_LEVEL
    by_grid = np.bincount(place, posterior.weights[placed])
    by_fit = np.bincount(place, priors[placed]) * np.exp(-shortfall)
    by_fit *= by_grid.sum() / by_fit.sum()

    weights = posterior.weights.copy()
    weights[placed] *= (by_fit / by_grid)[place]
    order = np.argsort(-by_fit, kind="stable")
    return GridBelief(posterior.states, weights), Places(poses[order], by_fit[order], fit[order])


def near(grid: Grid, poses: Floats, centre: Floats) -> Ints:
    """Which of the poses (n, 3) are at the same place as `centre`."""
    squares = (poses[:, 0] - centre[0]) ** 2 + (poses[:, 1] - centre[1]) ** 2
    close = np.flatnonzero(squares < (_RADIUS * grid.resolution) ** 2)
    return np.asarray(close[abs(wrapped(poses[close, 2] - centre[2])) < _ANGLE])


def _peaks(grid: Grid, belief: GridBelief) -> tuple[Floats, Ints]:
    """The mean pose of each of the highest peaks, and the peak that each state is on, or -1."""
    poses, left = grid.poses(belief.states), belief.weights.copy()
    peak_of_state = np.full(len(poses), -1)
    negligible = left.max() * 1e-15
    means: list[Floats] = []
    while len(means) < MAX_PLACES and left[top := left.argmax()] > negligible:
        members = near(grid, poses, poses[top])
        members = members[peak_of_state[members] < 0]
        shift = np.average(offsets(poses[members], poses[top]), axis=0, weights=left[members])
        peak_of_state[members], left[members] = len(means), 0
        means.append(poses[top] + shift)
    return np.array(means), peak_of_state
