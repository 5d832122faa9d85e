"""Find a robot on a map, follow it, and know when it is lost."""

from __future__ import annotations

import math
import warnings
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError
from bayes_filter.localization.grid_search import Grid, check_size
from bayes_filter.localization.hypotheses import Hypotheses, HypothesisFilter
from bayes_filter.localization.map import OccupancyMap
from bayes_filter.localization.motion_model import MountingCheck
from bayes_filter.localization.poses import Gaussians, Pose, offsets, wrapped
from bayes_filter.localization.sensor_model import LikelihoodField, Scan
from bayes_filter.localization.settings import Settings

_JITTER = 0.01  # metres or radians of odometry that are no move
_BY_HAND = np.diag([0.1, 0.1, 0.05]) ** 2  # no pose that someone gives is surer than this
_MOST_LASERS = 8


class Estimate(NamedTuple):
    """What one scan says.

    Attributes:
        pose: the most probable pose in the map frame. It is only a guess unless `localized`.
        covariance: of x, y and yaw, (3, 3). It is the place's own once that is tracked, and
            otherwise the whole belief's.
        confidence: the probability of the place at `pose`.
        fit: how well the scan lies on the map there. It is 1 if every beam ends on a wall.
        localized: whether the robot can act on `pose`.
        is_new_place: whether it has just become localized, and not where odometry leads from
            where it last was.
        hypotheses: the places that are in the running, best first.
        mounting_error: 0, or about how many radians the laser's yaw seems to lack.
    """

    pose: Pose
    covariance: Floats
    confidence: float
    fit: float
    localized: bool
    is_new_place: bool
    hypotheses: list[Pose]
    mounting_error: float


class GridLocalizer:
    """Searches a whole map until one place holds the belief, and then tracks that place.

    It searches again only once the scans stop fitting there. Otherwise a few things that have
    moved since mapping could outvote a pose that odometry has carried for minutes.

    Args:
        floor: the map, from `load_map` or `OccupancyMap.from_occupancy`.
        settings: a `Settings`, if the defaults will not do.
    """

    def __init__(self, floor: OccupancyMap, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        floor = floor.without_yaw(warnings.warn).cropped()
        check_size(floor, settings.resolution)
        field = LikelihoodField(floor, settings)
        self.grid = Grid(field, settings)
        self._filter = HypothesisFilter(field, self.grid, settings)
        self._mountings: dict[Pose, MountingCheck] = {}  # by where the laser is said to be
        self.searches = 0  # how many scans have been tried on the whole map
        self.reset()

    def reset(self) -> None:
        """Forget where the robot is: it may be anywhere."""
        self._start(Hypotheses())

    def set_pose(self, pose: tuple[float, float, float], covariance: ArrayLike) -> None:
        """Start again from about this x, y and yaw, with a covariance of shape (3, 3).

        It is taken as the pose at the next scan. If the scans do not fit there, they win.
        """
        mean, spread = np.array(pose, float), np.asarray(covariance, float)
        if spread.shape != (3, 3) or not np.isfinite([*mean, *spread.flat]).all():
            raise DataError("a pose needs a finite x, y and yaw, and a finite covariance of 3 by 3")
        spread = (spread + spread.T) / 2 + _BY_HAND
        if np.linalg.eigvalsh(spread).min() <= 0:
            raise DataError("a pose's covariance must have no negative variance")
        x, y, _ = mean.tolist()
        if (
            abs(self.grid.free_centres - complex(x, y)).min()
            > 1 + 3 * spread[:2, :2].trace() ** 0.5
        ):
            raise DataError(f"the pose ({x:.2f}, {y:.2f}) is not in the map's free space")
        self._start(self._filter.around(mean, spread))

    def _start(self, belief: Hypotheses) -> None:
        self._belief = belief
        self._prior = belief  # before the last search, so that a later scan can take its place
        self.is_tracking = False  # whether it follows one place, and so need not search
        self._counted_at: Pose | None = None  # the odometry at the last scan that was news
        self._tracked_fit = 0.0  # at the last update while tracking
        self._unsearched = 0  # scans since the last search
        self._map_to_odom: Pose | None = None  # when it was last localized
        self._was_localized = False

    def update(self, odometry: tuple[float, float, float], scan: Scan) -> Estimate | None:
        """Take a scan, with the odometry's x, y and yaw at that moment, in any fixed frame.

        Returns None if the scan shows too little to judge by. The robot is then not localized.
        """
        odometry, settings = Pose(*odometry), self.settings
        if not math.isfinite(sum(odometry)):
            raise DataError(f"the odometry must be finite, but it is {tuple(odometry)}")
        thinned = scan.thinned(settings.resolution, settings.max_beams, settings.laser_max_range)
        if len(thinned.points) < settings.min_beams:
            return None
        mounting_error = self._check_mounting(odometry, scan, thinned)
        if has_moved := self._has_moved(odometry):
            self._prior, self._counted_at = self._belief, odometry
        step = self._track if self.is_tracking else self._search
        place, fit = step(odometry, thinned, has_moved)
        return self._estimate(odometry, place, fit, mounting_error)

    def belief(self) -> Floats:
        """The probability of each cell, over all headings: (rows, columns).

        The cells are `settings.resolution` wide, and the first one's corner is at `grid.origin`.
        """
        return self.grid.image(self._belief.places, self._belief.probabilities)

    def _track(self, odometry: Pose, scan: Scan, has_moved: bool) -> tuple[Gaussians, float]:
        """The best place after this scan, and the scan's fit there."""
        settings = self.settings
        exit_fit = max(settings.exit_fit, settings.exit_ratio * self._tracked_fit)
        if not has_moved:  # then odometry will do, as long as the scan fits as well as it did
            place, fit = self._filter.dead_reckon(self._belief, odometry, scan)
            if fit > max(self._tracked_fit - settings.fit_jitter, exit_fit):
                return place, fit
        place, fit = self._filter.track(self._belief, odometry, scan)
        if fit <= exit_fit:
            # However well another place fits, this scan is not localized: no leap goes unflagged.
            self.is_tracking, self._prior = False, self._belief
            return self._weigh(odometry, scan)
        if has_moved:  # or the same view would narrow the covariance twice
            self._belief, self._tracked_fit = self._filter.at(place, odometry), fit
        return place, fit

    def _search(self, odometry: Pose, scan: Scan, has_moved: bool) -> tuple[Gaussians, float]:
        """The same while it is lost. Tracking starts once one place holds the belief, and fits."""
        self._unsearched += 1
        if self._belief.given is not None and self._filter.is_one_place(self._belief.given):
            place, fit = self._filter.track(self._belief, odometry, scan)
            if fit <= self.settings.enter_fit:
                place, fit = self._weigh(odometry, scan)
        elif has_moved or self._unsearched >= self.settings.search_every:
            # With no move, this scan takes the last one's place. So standing makes it no surer.
            place, fit = self._weigh(odometry, scan)
        else:
            place, fit = self._filter.track(self._belief, odometry, scan)

        is_sure = self._belief.probabilities[0] >= self.settings.enter_confidence
        if is_sure and fit > self.settings.enter_fit:
            self._belief, self._tracked_fit = self._filter.at(place, odometry), fit
            self.is_tracking = True
        return place, fit

    def _weigh(self, odometry: Pose, scan: Scan) -> tuple[Gaussians, float]:
        """Try a scan on the whole map."""
        self.searches, self._unsearched = self.searches + 1, 0
        self._belief, fit = self._filter.search(self._prior, odometry, scan)
        return self._belief.places.take(slice(1)), fit

    def _has_moved(self, odometry: Pose) -> bool:
        if self._counted_at is None:
            return True
        step = self._counted_at.step_to(odometry)
        driven = step.distance > max(self.settings.update_min_d, _JITTER)
        return driven or abs(step.yaw) > max(self.settings.update_min_a, _JITTER)

    def _check_mounting(self, odometry: Pose, scan: Scan, thinned: Scan) -> float:
        if scan.laser not in self._mountings:
            if len(self._mountings) >= _MOST_LASERS:
                self._mountings.clear()
            self._mountings[scan.laser] = MountingCheck(self.settings)
        return self._mountings[scan.laser].update(odometry, scan, thinned)

    def _estimate(
        self, odometry: Pose, place: Gaussians, fit: float, mounting_error: float
    ) -> Estimate:
        means = [*place.means.tolist(), *self._belief.places.means[1:].tolist()]
        hypotheses = [Pose(x, y, wrapped(yaw)) for x, y, yaw in means]
        pose, localized = hypotheses[0], self.is_tracking and not mounting_error
        is_new_place = localized and not self._was_localized and self._is_new(pose, odometry)
        self._was_localized = localized
        if localized:
            self._map_to_odom = pose.then(odometry.inverse())
        return Estimate(
            pose,
            place.covariances[0] if self.is_tracking else self._whole_covariance(pose),
            float(self._belief.probabilities[0]),
            fit,
            localized,
            is_new_place,
            hypotheses,
            mounting_error,
        )

    def _is_new(self, pose: Pose, odometry: Pose) -> bool:
        if self._map_to_odom is None:
            return True
        expected = self._map_to_odom.then(odometry)
        return len(self._filter.distinct(np.array([expected, pose]), 2)) == 2

    def _whole_covariance(self, centre: Pose) -> Floats:
        places, probabilities = self._belief.places, self._belief.probabilities
        apart = offsets(places.means, centre)
        moments = places.covariances + apart[:, :, None] * apart[:, None]
        rows, columns = self.grid.free.shape
        sides = np.array([columns * self.grid.resolution, rows * self.grid.resolution, math.tau])
        anywhere = np.diag(sides**2 / 12)  # that of an even spread over the map's rectangle
        listed = np.tensordot(probabilities, moments, 1)
        return np.asarray(listed + (1 - probabilities.sum()) * anywhere)
