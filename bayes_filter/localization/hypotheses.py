"""The filter: a Gaussian for each place where the robot may be, and a weight for each.

Tracking follows one place. Searching follows the best few, adds those that the grid finds, and
weighs them against each other, against the rest of the map, and against being off the map.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.localization.grid_search import YAWS, Grid
from bayes_filter.localization.motion_model import predict
from bayes_filter.localization.poses import Gaussians, Pose, offsets, placed, wrapped
from bayes_filter.localization.sensor_model import LikelihoodField, Scan
from bayes_filter.localization.settings import Settings

_POSES_PER_PEAK = 100  # about how many of the grid's best poses lie on one peak
_SPARE_PEAKS = 4  # are found beyond those that can be listed, to tell how well the unlisted fit


class Hypotheses(NamedTuple):
    """Where the robot may be. Weights are logs, and the highest is 0. The default is anywhere."""

    places: Gaussians = Gaussians(np.zeros((0, 3)), np.zeros((0, 3, 3)))  # best first
    weights: Floats = np.zeros(0)  # (places,)
    unlisted: float = 0.0  # the weight of the best place on the map that is not listed
    off_map: float = 0.0  # the weight of being off the map, so that any fit is by chance
    odometry: Pose | None = None  # at the last scan
    given: Floats | None = None  # before the first scan, a given pose's own covariance, (3, 3)
    seen: tuple[frozenset[complex], ...] = ()  # the patches in each scan of this search

    @property
    def probabilities(self) -> Floats:
        """Of each place: (places,)."""
        weights, rest = np.exp(self.weights), math.exp(self.unlisted) + math.exp(self.off_map)
        return np.asarray(weights / (weights.sum() + rest))


class HypothesisFilter:
    def __init__(self, field: LikelihoodField, grid: Grid, settings: Settings) -> None:
        self._field, self._grid, self._settings = field, grid, settings
        self._least = math.log(settings.forget)
        self._radius = settings.place[0] * settings.resolution
        metres, radians = settings.slip
        self._slip = np.diag([metres, metres, radians]) ** 2

    def at(self, place: Gaussians, odometry: Pose) -> Hypotheses:
        """The belief that the robot is at one place, unless it has been carried."""
        return Hypotheses(place, np.zeros(1), self._least, self._least, odometry)

    def around(self, mean: Floats, covariance: Floats) -> Hypotheses:
        """The belief from a pose (3,) that someone gives.

        It is listed as one narrow place. Matching from a wide Gaussian could slide to the next
        bay of a rack, which only a search may choose, by weighing the two.
        """
        shrink = np.sqrt(np.minimum(self._slip.diagonal() / covariance.diagonal(), 1))
        place = Gaussians(mean[None], (covariance * np.outer(shrink, shrink))[None])
        return Hypotheses(place, np.zeros(1), self._least, self._least, given=covariance)

    def dead_reckon(
        self, belief: Hypotheses, odometry: Pose, scan: Scan
    ) -> tuple[Gaussians, float]:
        """Where odometry alone takes the best place, and the scan's fit there."""
        place = self._predict(belief.places.take(slice(1)), belief.odometry, odometry)
        return place, self._field.fits(scan, place.means).item()

    def track(self, belief: Hypotheses, odometry: Pose, scan: Scan) -> tuple[Gaussians, float]:
        """Where odometry and the scan take the best place, and the scan's fit there."""
        settings = self._settings
        prior = self._predict(belief.places.take(slice(1)), belief.odometry, odometry)
        place = self._field.match(scan, prior)
        fit = self._field.fits(scan, place.means).item()
        if fit < settings.good_fit:
            slipped = self._field.match(scan, self._slipped(prior))
            slipped_fit = self._field.fits(scan, slipped.means).item()
            if slipped_fit > max(settings.good_fit, fit + settings.slip_gain):
                return slipped, slipped_fit
        return place, fit

    def search(self, belief: Hypotheses, odometry: Pose, scan: Scan) -> tuple[Hypotheses, float]:
        """The belief after a scan, over the whole map, and the scan's fit at the best place."""
        settings = self._settings
        listed, peaks = self._predict(belief.places, belief.odometry, odometry), self._peaks(scan)
        # In a crowd the right place may be no peak, so it is also sought where a slip would lead.
        slipped = self._slipped(listed.take(slice(1)))
        places = self._field.match(scan, listed.joined(slipped).joined(peaks))
        fits, found = self._field.fits(scan, places.means), slice(len(listed.means), None)
        priors = np.append(belief.weights, self._priors(places.means[found], listed, belief))

        patches = np.rint(placed(scan.points, np.array([odometry]))[0] / settings.patch).tolist()
        retained, amount = self._novelty(patches, belief, scan)
        evidence = amount * np.interp(fits, *np.transpose(settings.evidence))
        weights = retained * priors + evidence
        off_map = retained * belief.off_map
        # No unlisted place fits better than the lowest of the peaks.
        unlisted = retained * belief.unlisted + evidence[-len(peaks.means) :].min()

        order = np.argsort(-weights, kind="stable")
        order = order[self.distinct(places.means[order], settings.max_hypotheses + 1)]
        kept, dropped = np.split(order, [settings.max_hypotheses])
        unlisted = max(unlisted, off_map + math.log(settings.back_on_map), *weights[dropped])
        top = max(weights[kept[0]], unlisted, off_map)
        kept = kept[: max(1, np.count_nonzero(weights[kept] - top > self._least))]
        posterior = Hypotheses(
            places.take(kept),
            weights[kept] - top,
            max(unlisted - top, self._least),
            max(off_map - top, self._least),
            odometry,
            seen=(frozenset(patches), *belief.seen[: settings.memory - 1]),
        )
        return posterior, float(fits[kept[0]])

    def distinct(self, poses: Floats, most: int) -> list[int]:
        """The first `most` of the poses (n, 3) that are not at the place of an earlier one."""
        positions, left = poses[:, 0] + 1j * poses[:, 1], np.ones(len(poses), bool)
        chosen: list[int] = []
        while len(chosen) < most and left[first := int(left.argmax())]:
            chosen.append(first)
            near = np.flatnonzero(abs(positions - positions[first]) < self._radius)
            turns = wrapped(poses[near, 2] - poses[first, 2])
            left[near[abs(turns) < self._settings.place[1]]] = False
        return chosen

    def is_one_place(self, covariance: Floats) -> bool:
        """Whether a Gaussian's standard deviations lie within a place."""
        limits = self._radius, self._radius, self._settings.place[1]
        return bool((np.sqrt(covariance.diagonal()) < limits).all())

    def _predict(self, places: Gaussians, before: Pose | None, now: Pose) -> Gaussians:
        if before is None:
            return places
        return predict(places, before.step_to(now), self._settings.odometry_noise)

    def _slipped(self, places: Gaussians) -> Gaussians:
        return Gaussians(places.means, places.covariances + self._slip)

    def _peaks(self, scan: Scan) -> Gaussians:
        """The best places on the grid for this scan alone, each as unsure as the grid is coarse."""
        count = self._settings.max_hypotheses + _SPARE_PEAKS
        poses = self._grid.best_poses(scan.points, count * _POSES_PER_PEAK)
        means = poses[self.distinct(poses, count)]
        covariance = np.diag([self._grid.resolution, self._grid.resolution, YAWS[1] / 2]) ** 2
        return Gaussians(means, np.tile(covariance, (len(means), 1, 1)))

    def _priors(self, peaks: Floats, listed: Gaussians, belief: Hypotheses) -> Floats:
        """The weight of each peak (n, 3): as an unlisted place, or as a listed one that slipped."""
        spreads = self._slipped(listed).covariances if belief.given is None else belief.given[None]
        apart = offsets(peaks[:, None], listed.means)
        squares = np.einsum("nli,lij,nlj->nl", apart, np.linalg.inv(spreads), apart)
        as_unlisted = belief.unlisted + (math.log(self._settings.newcomer) if belief.seen else 0)
        return np.asarray((belief.weights - squares / 2).max(axis=1, initial=as_unlisted))

    def _novelty(
        self, patches: list[complex], belief: Hypotheses, scan: Scan
    ) -> tuple[float, float]:
        """What share of the earlier evidence stays, and how much this scan counts.

        A cabinet that has moved is one piece of evidence, however many scans show it. So a scan
        counts by the surface that it is the first to show. Beyond that it only replaces evidence.
        """
        settings, known = self._settings, frozenset[complex]().union(*belief.seen)
        new = sum(patch not in known for patch in patches) / len(patches)
        replaced = max(settings.least_renewal - new, 0)
        lengths = min(scan.surface / settings.evidence_length, settings.most_evidence)
        return 1 - replaced, lengths * (new + replaced)
