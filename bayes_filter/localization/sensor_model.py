"""The sensor model: where a scan lies best on the map's walls, and how well it fits there."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.errors import DataError
from bayes_filter.localization.map import OccupancyMap
from bayes_filter.localization.poses import Complexes, Gaussians, Pose, placed
from bayes_filter.localization.settings import Settings

_PIXELS_PER_CELL = 4  # along a side; a finer map is thinned to about this
# Where to try a scan within a wide prior, in standard deviations. Headings matter most.
_LATTICE = np.array(
    [(x, y, yaw / 4) for x in (-1.3, 0, 1.3) for y in (-1.3, 0, 1.3) for yaw in range(-14, 15)]
)
_LATTICE_BEAMS = 20  # beams are far from independent, so there a scan counts as this many


class Scan(NamedTuple):
    """A laser scan in the robot's frame."""

    points: Complexes  # where the beams ended, (n,)
    laser: Pose
    surface: float = 0.0  # about how many metres of it the beams cover, once it is thinned

    @classmethod
    def from_ranges(
        cls, ranges: ArrayLike, angles: ArrayLike, laser: tuple[float, float, float] = (0, 0, 0)
    ) -> Scan:
        """A scan from its beams.

        Args:
            ranges: metres, shape (beams,). Infinite, NaN and 0 mean that nothing came back.
            angles: radians anticlockwise as seen from above, shape (beams,). Negate them for a
                laser that is upside down.
            laser: the laser's x, y and yaw on the robot.
        """
        ranges, angles, mounting = np.asarray(ranges, float), np.asarray(angles), Pose(*laser)
        if ranges.ndim != 1 or ranges.shape != angles.shape:
            raise DataError(f"ranges of shape {ranges.shape} do not match angles of {angles.shape}")
        returned = np.isfinite(ranges) & (ranges > 0) & np.isfinite(angles)
        start = complex(mounting.x, mounting.y)
        return cls(
            start + ranges[returned] * np.exp(1j * (angles[returned] + mounting.yaw)), mounting
        )

    def thinned(self, spacing: float, most: int, reach: float) -> Scan:
        """At most `most` points within `reach`, spread evenly over the surfaces that were seen.

        Taking every nth beam would spend most of them on whatever is nearest, often a person.
        """
        points = self.points[abs(self.points) < reach]
        distinct = np.sort(np.unique(np.rint(points / spacing), return_index=True)[1])
        surface = len(distinct) * spacing
        if len(distinct) > most:
            distinct = distinct[np.arange(most) * len(distinct) // most]
        return Scan(points[distinct], self.laser, surface)


class LikelihoodField:
    """Scores each beam by how near to a wall it ends. Poses and points are in the map frame."""

    def __init__(self, floor: OccupancyMap, settings: Settings) -> None:
        from scipy import ndimage

        floor = floor.thinned(int(settings.resolution / _PIXELS_PER_CELL / floor.resolution + 0.5))
        if not floor.occupied.any():
            raise DataError("the map has no walls; check its `negate` and its thresholds")
        self.map, self._settings = floor, settings
        self._corner = complex(*floor.origin[:2])
        self._sigma_hit = max(settings.resolution / 2, floor.resolution)

        # A laser sees only the face of a wall, however thick it is drawn.
        faces = floor.occupied & ~ndimage.binary_erosion(floor.occupied)
        rows, columns = np.nonzero(faces)
        self._faces = self._corner + (columns + 0.5 + 1j * (rows + 0.5)) * floor.resolution
        # Each face pixel stands for a line. That passes through the middle of a wall which SLAM
        # has smeared. Squaring doubles an offset's angle, so neighbours on both sides agree.
        self._anchors = self._faces + _moment(faces, 1, radius=1.5) * floor.resolution
        self._normals = 1j * np.exp(0.5j * np.angle(_moment(faces, 2, radius=4.5)))
        numbers = np.zeros(faces.shape, np.int32)
        numbers[faces] = np.arange(len(rows))
        nearest = ndimage.distance_transform_edt(
            ~faces, return_distances=False, return_indices=True
        )
        self._nearest_face = numbers[tuple(nearest)]

    def closeness(self, points: Complexes, sigma_hit: float) -> Floats:
        """The log-likelihood of beams that end here, scaled to run from 0 to 1 on a wall."""
        distances = abs(points - self._faces.take(self._nearest(points)))
        beyond_pixel = np.maximum(distances - self.map.resolution / 2, 0)
        hit, z_rand = (
            np.exp(-0.5 * (beyond_pixel / sigma_hit).clip(max=6) ** 2),
            self._settings.z_rand,
        )
        return np.asarray(1 - np.log(z_rand + (1 - z_rand) * hit) / math.log(z_rand))

    def fits(self, scan: Scan, poses: Floats) -> Floats:
        """How well the scan fits at each of the poses (m, 3). It is 1 if every beam ends on a wall.

        A beam that ends elsewhere counts 0, since a person may have stopped it. One that passes
        through a wall costs more.
        """
        on_wall = self.closeness(placed(scan.points, poses), self._sigma_hit)
        costs = self._settings.through_wall * self._through_walls(scan, poses)
        return np.asarray((on_wall - costs).mean(axis=1))

    def match(self, scan: Scan, priors: Gaussians) -> Gaussians:
        """The posteriors, by an iterated Kalman update on each point's distance from its wall.

        The prior is part of the cost, so a scan moves a pose only as far as odometry allows.
        """
        variances = priors.covariances.diagonal(axis1=1, axis2=2)
        # How far from its wall each point may lie, for all that the prior knows: (m, n).
        spread = variances[:, :2].max(axis=1)[:, None] + variances[:, 2:] * abs(scan.points) ** 2
        poses = priors.means.copy()
        for row in np.flatnonzero(spread.mean(axis=1) > 2 * self._settings.resolution**2):
            poses[row] = self._best_start(scan, poses[row], priors.covariances[row])
            spread[row] /= 9  # what the lattice leaves

        prior_information = np.linalg.inv(priors.covariances)
        # The spread is halved in each round, until it is well under the width of a hit.
        excess = max(spread.mean(axis=1).max() / self._sigma_hit**2, 1)
        for _ in range(2 + math.ceil(math.log2(excess))):
            spread /= 2
            information, gradient = self._linearized(scan, poses, spread + self._sigma_hit**2 / 2)
            information += prior_information
            gradient += prior_information @ (poses - priors.means)[..., None]
            covariances = np.linalg.inv(information)
            poses -= (covariances @ gradient)[..., 0]
        return Gaussians(poses, np.asarray(covariances, float))

    def _best_start(self, scan: Scan, mean: Floats, covariance: Floats) -> Floats:
        """The likeliest of a lattice of poses. From a wide prior's mean, walls get mixed up."""
        root = np.linalg.cholesky(covariance[::-1, ::-1])[::-1, ::-1]  # with the yaw on its own
        poses = mean + _LATTICE @ root.T
        ends = placed(scan.points[::2], poses)
        fits = self.closeness(ends, self._settings.resolution).mean(axis=1)
        scores = _LATTICE_BEAMS * fits - (_LATTICE**2).sum(axis=1) / 2
        return np.asarray(poses[scores.argmax()])

    def _linearized(self, scan: Scan, poses: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The information (m, 3, 3) and the gradient (m, 3, 1) of the scan's cost at each pose."""
        arms = scan.points * np.exp(1j * poses[:, 2:])
        ends = arms + (poses[:, :1] + 1j * poses[:, 1:2])
        nearest = self._nearest(ends)
        misses, normals = ends - self._anchors.take(nearest), self._normals.take(nearest)
        weights = variances / (variances + abs(misses) ** 2) ** 2  # strays count for little
        # Turns are measured in metres here, so that all three directions compare.
        lever = abs(scan.points).mean()
        turns = (arms.conj() * normals).imag / lever
        slopes = np.stack([normals.real, normals.imag, turns], axis=1)
        weighted = slopes * weights[:, None]
        gradient = weighted @ (misses * normals.conj()).real[..., None]

        # The jagged pixels of a bare wall seem to say a little about the position along it.
        # Scan after scan, that would add up to a false certainty.
        strengths, axes = np.linalg.eigh(weighted @ slopes.transpose(0, 2, 1))
        spurious = self._settings.degeneracy * weights.sum(axis=1)[:, None]
        kept = 1 - spurious / np.maximum(strengths, spurious + 1e-12)
        gradient = kept[..., None] * (axes.transpose(0, 2, 1) @ gradient)
        axes[:, 2] *= lever
        return axes * (kept * strengths)[:, None] @ axes.transpose(0, 2, 1), axes @ gradient

    def _through_walls(self, scan: Scan, poses: Floats) -> Bools:
        """Whether each beam passes through a wall well before it ends: (poses, beams).

        The wall must block a line on either side of the beam. A chair leg does not, nor a door
        frame that the beam only grazes.
        """
        pixel, cell = self.map.resolution, self._settings.resolution
        start = complex(scan.laser.x, scan.laser.y)
        beams = scan.points - start
        lengths = np.maximum(abs(beams), pixel)
        counts = np.maximum((lengths - 2 * cell) / pixel, 1).astype(np.int64)
        firsts = counts.cumsum() - counts
        ahead = (beams / lengths).astype(np.complex64).repeat(counts)
        along = (np.arange(len(ahead)) - firsts.repeat(counts)).astype(np.float32)
        aside = np.array([[0.5j], [-0.5j]], np.complex64) * (cell / pixel)
        lines = ahead * (along + aside)

        lasers = (placed(np.array([start]), poses)[:, 0] - self._corner) / pixel
        through = np.empty((len(poses), len(beams)), bool)
        turns = np.exp(1j * poses[:, 2])
        for result, laser, turn in zip(through, lasers.tolist(), turns.tolist(), strict=True):
            walls = self.map.occupied.take(self._pixels(lines * turn + laser))
            result[:] = np.logical_or.reduceat(walls, firsts, axis=1).all(axis=0)
        return through

    def _nearest(self, points: Complexes) -> Ints:
        """The number of the face pixel that is nearest to each point."""
        pixels = self._pixels((points - self._corner) / self.map.resolution)
        return np.asarray(self._nearest_face.take(pixels))

    def _pixels(self, points: Array) -> Ints:
        """The flat index of points that are measured in pixels. Those outside go to the edge."""
        rows, columns = self.map.occupied.shape
        row = np.minimum(np.maximum(points.imag, 0), rows - 1).astype(np.int32)
        column = np.minimum(np.maximum(points.real, 0), columns - 1).astype(np.int32)
        return np.asarray(row * columns + column)


def _moment(faces: Bools, power: int, radius: float) -> Complexes:
    """For each face pixel, the mean of the offsets to those within `radius`, to this power."""
    reach, (rows, columns) = int(radius), np.nonzero(faces)
    padded, sums, counts = np.pad(faces, reach), np.zeros(len(rows), complex), np.zeros(len(rows))
    for row, column in np.ndindex(2 * reach + 1, 2 * reach + 1):
        if abs(offset := complex(column - reach, row - reach)) <= radius:
            neighbours = padded[rows + row, columns + column]
            sums += offset**power * neighbours
            counts += neighbours
    return np.asarray(sums / counts, complex)
