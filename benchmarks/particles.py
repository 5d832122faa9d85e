"""A plain particle filter in numpy, with the grid localizer's likelihood field."""

import math

import numpy as np

from bayes_filter.arrays import slices
from bayes_filter.localization import Pose, Settings
from bayes_filter.localization.poses import as_pairs, offsets
from bayes_filter.localization.sensor_model import LikelihoodField

SETTINGS = Settings()
SCATTERED = 0.01  # the share of the particles that is put down anywhere at each scan
BEAM_WEIGHT = 0.5  # beams are far from independent


class ParticleFilter:
    """`grid` lends it the free cells. It is in float32 and works in pieces that fit the cache."""

    def __init__(self, floor, grid, count):
        self.grid, self.count, self.random = grid, count, np.random.default_rng(0)
        field, corner = LikelihoodField(floor.cropped(), SETTINGS), complex(*grid.origin[:2])
        self.pixel, (rows, columns) = field.map.resolution, np.indices(field.map.free.shape) + 0.5
        closeness = field.closeness(
            corner + (columns + 1j * rows) * self.pixel, SETTINGS.resolution
        )
        self.field = (-BEAM_WEIGHT * math.log(SETTINGS.z_rand) * closeness).astype(np.float32)
        self.places = np.pad(as_pairs(grid.free_centres - corner), [(0, 0), (0, 1)]).astype(
            np.float32
        )
        self.reset()

    def reset(self):
        self.particles, self.odometry = self.anywhere(self.count), None

    def set_pose(self, pose, covariance):
        centre = self.grid.origin.step_to(pose)
        self.reset()
        self.particles[:] = self.random.multivariate_normal(centre, covariance, self.count)

    def anywhere(self, count):
        spread = np.float32([SETTINGS.resolution, SETTINGS.resolution, math.tau])
        within = (self.random.random((count, 3), np.float32) - 0.5) * spread
        return self.places[self.random.integers(len(self.places), size=count)] + within

    def update(self, odometry, scan):
        """The pose, and whether 95% of the weight is within 0.75 m of it."""
        if self.odometry:
            self.move(self.odometry.step_to(odometry))
        self.odometry = odometry
        points = scan.thinned(
            SETTINGS.resolution, SETTINGS.max_beams, SETTINGS.laser_max_range
        ).points
        pieces = slices(self.count, 500)
        logs = np.concatenate([self.score(self.particles[some], points) for some in pieces])
        weights = np.exp(logs - logs.max(), dtype=float)
        weights /= weights.sum()

        best = self.particles[weights.argmax()]
        near = np.flatnonzero(np.hypot(*(self.particles[:, :2] - best[:2]).T) < 0.75)
        pose = best + np.average(offsets(self.particles[near], best), axis=0, weights=weights[near])
        draws = (np.arange(self.count) + self.random.random()) / self.count
        self.particles = self.particles.take(weights.cumsum().searchsorted(draws), 0, mode="clip")
        return self.grid.origin.then(Pose(*pose)), weights[near].sum() > 0.95

    def move(self, step):
        slip = 0.02 + SETTINGS.odometry_noise * (step.distance + abs(step.yaw) / 2)
        veer = 0.02 + SETTINGS.odometry_noise * (step.distance / 2 + abs(step.yaw))
        noise = self.random.standard_normal((4, self.count), np.float32)
        x, y, yaw = self.particles.T
        yaw += veer * noise[0]
        cos, sin = np.cos(yaw), np.sin(yaw)
        x += cos * step.x - sin * step.y + slip * noise[1]
        y += sin * step.x + cos * step.y + slip * noise[2]
        yaw += step.yaw + veer * noise[3]
        carried = self.particles[:: round(1 / SCATTERED)]
        carried[:] = self.anywhere(len(carried))

    def score(self, particles, points):
        (rows, columns), scale = self.field.shape, 1 / self.pixel
        ahead, left = (as_pairs(points).T * scale).astype(np.float32)
        x, y, yaw = particles.T[:, :, None]
        cos, sin = np.cos(yaw), np.sin(yaw)
        column = (x * scale + cos * ahead - sin * left).clip(0, columns - 1).astype(np.int32)
        row = (y * scale + sin * ahead + cos * left).clip(0, rows - 1).astype(np.int32)
        return self.field.take(row * columns + column).sum(axis=1)
