"""Find a robot on a map, follow it, and know when it is lost."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Floats
from bayes_filter.errors import DataError
from bayes_filter.localization import shapes
from bayes_filter.localization.field import MAX_POINTS
from bayes_filter.localization.grid import Grid
from bayes_filter.localization.maps import OccupancyMap
from bayes_filter.localization.matching import fits, refined
from bayes_filter.localization.places import Places, near, weigh_places
from bayes_filter.localization.poses import Pose
from bayes_filter.localization.scans import Scan
from bayes_filter.localization.selective import ANYWHERE, GridBelief, GridFilter
from bayes_filter.localization.settings import Settings
from bayes_filter.localization.trust import FAIR_FIT, MARGIN, WORST_FIT, Trust

FORGET = 0.01  # the chance, at each update, that the robot has been carried
MIN_POINTS = 8  # a scan with fewer says too little
_RETRY = 4  # a robot that stands in doubt searches again after this many scans
_IN_THE_RUNNING = 0.001
_LEAST_STEP = 0.01  # metres or radians; less is the odometry's jitter


class Estimate(NamedTuple):
    """What one scan says.

    Attributes:
        pose: the most probable pose in the map frame. It is only a guess unless `localized`.
        covariance: of x, y and yaw, over the whole belief. Shape (3, 3).
        confidence: the probability of the place at `pose`.
        fit: how well the scan lies on the map there. It is 1 if every beam ends on a wall.
        localized: whether one place holds the belief, and the scans fit there.
        is_new_place: whether this scan put the robot somewhere that odometry does not explain.
        hypotheses: the places that were in the running at the last update, best first.
    """

    pose: Pose
    covariance: Floats
    confidence: float
    fit: float
    localized: bool
    is_new_place: bool
    hypotheses: list[Pose]


class _Update(NamedTuple):
    """All that is known after a scan has been weighed."""

    belief: GridBelief
    odometry: Pose | None = None
    trust: Trust = Trust()
    places: Places | None = None
    given: Pose | None = None  # before the first scan, the pose that someone gave

    def pose_at(self, odometry: Pose) -> Pose | None:
        """Where odometry alone takes the best place."""
        if self.places is None or self.odometry is None:
            return None
        return Pose(*self.places.poses[0]).then(self.odometry.step_to(odometry))


class GridLocalizer:
    """A Bayes filter over every x, y and heading on a map. It starts with no idea where it is.

    Args:
        floor: the map, from `load_map` or `OccupancyMap.from_occupancy`.
        settings: a `Settings`, if the defaults will not do.
    """

    def __init__(self, floor: OccupancyMap, settings: Settings | None = None) -> None:
        self.settings = settings = settings or Settings()
        self.grid = Grid(floor, settings.resolution, settings.laser_max_range)
        self._filter = GridFilter(self.grid, settings.odometry_noise, FORGET)
        self.searches = 0  # how many updates have covered the whole map
        self.reset()

    def _start(self, belief: GridBelief, given: Pose | None = None) -> None:
        self._latest = self._previous = _Update(belief, given=given)
        self._best_fit = 0.0  # since the last search of the whole map
        self._counted_at: Pose | None = None  # the odometry at the last scan that was news
        self._unweighed = 0  # scans since the last update

    def reset(self) -> None:
        """Forget everything: the robot may be anywhere."""
        self._start(ANYWHERE)

    def set_pose(self, pose: tuple[float, float, float], covariance: ArrayLike) -> None:
        """Start again from about this x, y and yaw, with a covariance of shape (3, 3).

        It is taken as the pose at the next scan. If the scans disagree, they win.
        """
        belief = self._filter.pruned(shapes.around(self.grid, Pose(*pose), covariance))
        self._start(belief, self.grid.origin.step_to(Pose(*pose)))

    def update(self, odometry: tuple[float, float, float], scan: Scan) -> Estimate | None:
        """Take a scan, with the odometry's x, y and yaw at that moment, in any fixed frame.

        Returns None if the scan shows too little to judge by. The robot is then not localized.
        """
        odometry = Pose(*odometry)
        if not np.isfinite(odometry).all():
            raise DataError(f"the odometry must be finite, but it is {tuple(odometry)}")
        scan = scan.thinned(self.settings.resolution, MAX_POINTS, self.settings.laser_max_range)
        if len(scan.points) < MIN_POINTS:
            return None

        self._unweighed += 1
        if self._has_moved(odometry):
            self._previous, self._counted_at = self._latest, odometry
        elif estimate := self._follow(odometry, scan):
            return estimate
        # With no move, this scan takes the last one's place. So the same view never counts twice.
        update, places = self._weigh(self._previous, odometry, scan)
        is_new_place = not self._is_best(self._latest.pose_at(odometry), places)
        self._latest, self._unweighed = update, 0
        return self._estimate(places, places.poses[0], places.fits[0], is_new_place)

    def belief(self) -> Floats:
        """The probability of each cell, over all headings: (rows, columns).

        The cells are `settings.resolution` wide, and the first one's corner is at `grid.origin`.
        """
        return shapes.by_cell(self.grid, self._latest.belief)

    def _has_moved(self, odometry: Pose) -> bool:
        if self._counted_at is None:
            return True
        step = self._counted_at.step_to(odometry)
        driven = step.distance > max(self.settings.update_min_d, _LEAST_STEP)
        return driven or abs(step.yaw) > max(self.settings.update_min_a, _LEAST_STEP)

    def _follow(self, odometry: Pose, scan: Scan) -> Estimate | None:
        """Check a scan against the last update, or give None if it calls for another."""
        places, expected = self._latest.places, self._latest.pose_at(odometry)
        assert places is not None and expected is not None
        in_doubt = not self._latest.trust.localized or places.fits[0] < FAIR_FIT
        if in_doubt and self._unweighed >= _RETRY:
            return None
        poses = refined(self.grid, scan, np.array([expected]))
        fit = fits(self.grid, scan, poses)[0]
        return self._estimate(places, poses[0], fit) if self._holds_up(fit) else None

    def _holds_up(self, fit: float) -> bool:
        """Note a scan's fit. If it has fallen, the robot may be in a room that looks much alike.

        The fall is measured from the best fit, or it could go unnoticed in several small steps.
        """
        self._best_fit = max(self._best_fit, fit)
        return fit > self._best_fit - MARGIN

    def _weigh(self, last: _Update, odometry: Pose, scan: Scan) -> tuple[_Update, Places]:
        step = None if last.odometry is None else last.odometry.step_to(odometry)
        prior = last.belief if step is None else self._filter.predict(last.belief, step)
        is_tracking = last.trust.localized and self._latest.trust.localized and len(prior.states)
        belief, places = (is_tracking and self._track(prior, scan)) or self._search(prior, scan)
        trust = last.trust.after(
            places,
            step if self._is_best(last.pose_at(odometry), places) else None,
            is_given=self._is_best(last.given, places),
        )
        return _Update(self._filter.pruned(belief), odometry, trust, places), places

    def _is_best(self, pose: Pose | None, places: Places) -> bool:
        """Whether a pose is at the best of these places."""
        return pose is not None and len(near(self.grid, places.poses[:1], np.array(pose))) > 0

    def _track(self, prior: GridBelief, scan: Scan) -> tuple[GridBelief, Places] | None:
        """Update only where the belief is, if nothing suggests that the robot is elsewhere."""
        posterior = self._filter.update_listed(prior, scan.points)
        belief, places = weigh_places(self.grid, *posterior, scan)
        fit = places.fits[0]
        return (belief, places) if self._holds_up(fit) and fit > FAIR_FIT else None

    def _search(self, prior: GridBelief, scan: Scan) -> tuple[GridBelief, Places]:
        self.searches += 1
        posterior = self._filter.update_everywhere(prior, scan.points)
        belief, places = weigh_places(self.grid, *posterior, scan)
        self._best_fit = places.fits[0]
        return belief, places

    def _estimate(
        self, places: Places, pose: Floats, fit: float, is_new_place: bool = False
    ) -> Estimate:
        running = places.poses[places.probabilities >= places.probabilities[0] * _IN_THE_RUNNING]
        best, *hypotheses = (self.grid.origin.then(Pose(*p.tolist())) for p in [pose, *running])
        covariance = shapes.covariance(self.grid, self._latest.belief, places.poses[0])
        confidence = min(float(places.probabilities[0]), 1.0)
        localized = self._latest.trust.localized and bool(fit > WORST_FIT)
        return Estimate(
            best, covariance, confidence, float(fit), localized, is_new_place, hypotheses
        )
