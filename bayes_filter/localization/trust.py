"""Whether to trust the best place.

The filter only compares places, so it has a favourite even on the wrong building's map. Trust
asks how well the scans fit there, and for how long they have.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from bayes_filter.localization.places import TIE, Places
from bayes_filter.localization.poses import Pose
from bayes_filter.model.decisions import Verdict, advance
from bayes_filter.model.spec import Decision

ONE_PLACE = Decision(states=[0], enter=0.95, exit=0.8)  # over the places, best first
FAIR_FIT = 0.65  # a better fit earns credit, and a worse one spends it
WORST_FIT = 0.45  # at this or below, the robot is not localized, whatever its credit
MARGIN = 2 * TIE  # nor is it, if the scan fits another place better by this much

# A wrong map often has a place that fits fairly, but seldom one that fits perfectly. So the debt
# of a long misfit runs deep, and only fits near 1 pay it off quickly.
_FITS, _CREDITS = (0.15, FAIR_FIT, 0.9, 1.0), (-1.0, 0.0, 0.25, 2.25)
_ENOUGH_CREDIT, _MOST_CREDIT, _MOST_DEBT = 0.2, 0.5, 3.0
# After this many metres or radians, a scan is news and counts in full. Turning is worth little,
# since a laser that sees all round is shown nothing new by it.
_FRESH_DISTANCE, _FRESH_TURN = 2.0, math.tau


class Trust(NamedTuple):
    credit: float = 0.0
    localized: bool = False

    def after(self, places: Places, step: Pose | None, *, is_given: bool) -> Trust:
        """The trust after one more scan.

        Args:
            step: the robot's move since the last scan, or None if the best place is new.
            is_given: whether someone has just said that the robot is at the best place.
        """
        fit = float(places.fits[0])
        earned = float(np.interp(fit, _FITS, _CREDITS))
        if step is None:
            credit = (_ENOUGH_CREDIT if is_given else min(self.credit, 0)) + earned
        else:
            news = min(step.distance / _FRESH_DISTANCE + abs(step.yaw) / _FRESH_TURN, 1)
            credit = self.credit + news * earned

        was = Verdict(self.localized and step is not None, decided=True)
        is_one_place = advance(ONE_PLACE, was, places.probabilities, news=True).value
        # A view that fits many places, such as a corner, is no proof of the one that is left.
        credit = min(max(credit, -_MOST_DEBT), _MOST_CREDIT if is_one_place else 0)
        has_fitted = credit > (0 if was.value else _ENOUGH_CREDIT)
        margin = MARGIN if was.value or is_given else TIE
        fits_here = fit > max(WORST_FIT, float(places.fits.max()) - margin)
        return Trust(credit, is_one_place and has_fitted and fits_here)
