"""Whether to trust the best place.

The filter only compares places, so it has a favourite even on the wrong building's map. Trust
asks how well the scans fit there, and for how long they have.
"""

from __future__ import annotations

from typing import NamedTuple

from bayes_filter.localization.places import TIE, Places
from bayes_filter.localization.poses import Pose

FAIR_FIT = 0.65  # a better fit earns credit, and a worse one spends it
WORST_FIT = 0.45  # at this or below, the robot is not localized, whatever its credit
_ENOUGH_CREDIT, _MOST_CREDIT, _MOST_DEBT = 0.2, 0.5, 0.3
ENTER, _EXIT = 0.95, 0.8  # the best place's probability
_FRESH_VIEW = 2.0  # metres plus radians, after which a scan is news and counts in full


class Trust(NamedTuple):
    credit: float = 0.0
    localized: bool = False

    def after(self, places: Places, step: Pose | None) -> Trust:
        """`step` is the robot's move since the last scan, or None if the best place is new."""
        fit, probability = float(places.fits[0]), float(places.probabilities[0])
        if step is None:
            credit = min(self.credit, 0) + fit - FAIR_FIT
        else:
            news = min((step.distance + abs(step.yaw)) / _FRESH_VIEW, 1)
            credit = self.credit + news * (fit - FAIR_FIT)
        credit = min(max(credit, -_MOST_DEBT), _MOST_CREDIT)

        enters = credit > _ENOUGH_CREDIT and probability >= ENTER
        stays = self.localized and step is not None and credit > 0 and probability >= _EXIT
        fits_here = fit > max(WORST_FIT, float(places.fits.max()) - 2 * TIE)
        return Trust(credit, fits_here and (enters or stays))
