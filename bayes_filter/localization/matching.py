"""A close look at a few poses: move each to where the scan fits best, and say how well it fits."""

from __future__ import annotations

import cmath

import numpy as np

from bayes_filter.arrays import Bools, Floats
from bayes_filter.localization.field import closeness
from bayes_filter.localization.grid import Grid
from bayes_filter.localization.poses import turned
from bayes_filter.localization.scans import Scan

_ROUNDS = 6


def refined(grid: Grid, scan: Scan, poses: Floats) -> Floats:
    """The poses (m, 3), each moved so that the scan lies on the walls. This is Gauss-Newton."""
    start, poses = poses, poses.copy()
    # The pull back to the start holds a pose that the scan does not, as along a bare corridor.
    pull = np.diag([0.5, 0.5, 2.0])
    for width in np.geomspace(1.5, 0.4, _ROUNDS) * grid.resolution:
        x, y = turned(scan.points, poses[:, 2])
        distance, along_x, along_y = _clearance(grid, x + poses[:, :1], y + poses[:, 1:2])
        slopes = np.stack([along_x, along_y, x * along_y - y * along_x], axis=1)
        weighted = slopes / (1 + (distance[:, None] / width) ** 2) ** 2  # strays count for little
        gradient = weighted @ distance[..., None] + pull @ (poses - start)[..., None]
        poses -= np.linalg.solve(weighted @ slopes.transpose(0, 2, 1) + pull, gradient)[..., 0]
    return poses


def fits(grid: Grid, scan: Scan, poses: Floats) -> Floats:
    """How well the scan fits at each of the poses (m, 3). It is 1 if every beam ends on a wall.

    A beam that ends elsewhere counts 0, since a person may have stopped it. Nothing so harmless
    explains a beam that passes through a wall, so that costs a further half.
    """
    x, y = turned(scan.points, poses[:, 2])
    distance = _clearance(grid, x + poses[:, :1], y + poses[:, 1:2])[0]
    on_wall = closeness(distance, max(grid.resolution / 2, grid.pixel))
    return np.asarray((on_wall - _through_walls(grid, scan, poses) / 2).mean(axis=1))


def _through_walls(grid: Grid, scan: Scan, poses: Floats) -> Bools:
    """Whether each beam passes through a wall well before it ends: (poses, beams).

    The wall must block a line on either side of the beam. A chair leg does not, nor a door frame
    that the beam only grazes.
    """
    beams = scan.points - scan.laser
    lengths = np.maximum(np.hypot(*beams.T), grid.pixel)
    counts = np.maximum((lengths - 2 * grid.resolution) / grid.pixel, 1).astype(np.int64)
    firsts = counts.cumsum() - counts
    ahead = (beams @ (1, 1j) / lengths).astype(np.complex64).repeat(counts)
    along = (np.arange(counts.sum()) - firsts.repeat(counts)).astype(np.float32)
    aside = np.complex64(0.5j * grid.resolution / grid.pixel)
    lines = ahead * np.array([along + aside, along - aside]) + complex(*scan.laser) / grid.pixel

    rows, columns = grid.occupied.shape
    through = np.empty((len(poses), len(beams)), bool)
    for result, (x, y, yaw) in zip(through, poses.tolist(), strict=True):
        pixels = lines * cmath.rect(1, yaw) + complex(x, y) / grid.pixel
        row = pixels.imag.astype(np.int32).clip(0, rows - 1)
        column = pixels.real.astype(np.int32).clip(0, columns - 1)
        walls = grid.occupied.take(row * columns + column)
        result[:] = np.logical_or.reduceat(walls, firsts, axis=1).all(axis=0)
    return through


def _clearance(grid: Grid, x: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """The distance from points to the nearest wall, and its slopes along x and y."""
    rows, columns = grid.clearance.shape
    right, column = np.modf((x / grid.pixel - 0.5).clip(0, columns - 1.001))
    up, row = np.modf((y / grid.pixel - 0.5).clip(0, rows - 1.001))
    corner = (row * columns + column).astype(np.int64)
    a, b, c, d = (grid.clearance.take(corner + k) for k in (0, 1, columns, columns + 1))
    below, above = a + (b - a) * right, c + (d - c) * right
    along_x = (b - a) + (d - c - b + a) * up
    return below + (above - below) * up, along_x / grid.pixel, (above - below) / grid.pixel
