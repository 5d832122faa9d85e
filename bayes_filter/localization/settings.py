"""All of the localizer's tuning."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

from bayes_filter.errors import DataError


def _option(default: float, lowest: float, highest: float, meaning: str) -> Any:
    """A setting that is also a parameter of the node, and an option of the command."""
    return field(default=default, metadata={"range": (lowest, highest), "help": meaning})


@dataclass(frozen=True)
class Settings:
    """The localizer's settings. Where AMCL has the same one, it has AMCL's name.

    The first five are for users. The others were set together, on the benchmarks' buildings and
    simulated drives. After changing one, run the groups `localization` and `changed_worlds`.
    """

    resolution: float = _option(0.2, 0.05, 5, "the side of a grid cell, in metres")
    laser_max_range: float = _option(20.0, 2, 100, "longer beams are left out, in metres")
    odometry_noise: float = _option(0.1, 0, 1, "the odometry's error after a metre or a radian")
    update_min_d: float = _option(0.25, 0, 10, "a scan is new after driving this many metres")
    update_min_a: float = _option(0.2, 0, math.pi, "or after turning this many radians")

    # The sensor model. A scan's fit is the share of its beams that end on a wall.
    max_beams: int = 60  # a scan is thinned to this many
    min_beams: int = 8  # with fewer, it says too little
    z_rand: float = 0.1  # the likelihood of a beam that ends far from any wall, beside 1 on a wall
    through_wall: float = 0.5  # what a beam that passes through a wall takes off the fit
    degeneracy: float = 0.02  # a direction that a smaller share of the beams pins down is unseen

    # Tracking.
    enter_fit: float = 0.6  # to become localized
    exit_fit: float = 0.5  # to stay so. At or below this, the map is searched.
    # What has changed since mapping comes into view bit by bit, but carrying changes all at once.
    exit_ratio: float = 0.7  # so the fit must also stay over this share of the last update's
    fit_jitter: float = 0.05  # between updates, a scan is matched only if the fit falls by more
    # A bump or a spinning wheel moves the robot further than `odometry_noise` allows. That is
    # believed only if it makes a poor fit good, and better by `slip_gain`.
    slip: tuple[float, float] = (0.25, 0.2)  # its standard deviation, in metres and radians
    good_fit: float = 0.8
    slip_gain: float = 0.1

    # Searching. `evidence` pairs a fit with the log of how much likelier it is at the right place
    # than by chance. The right place fits perfectly if nothing has changed since mapping, and
    # otherwise anywhere from 0.8 up. So a rival that fits a little better gains almost nothing.
    evidence: tuple[tuple[float, float], ...] = (
        (0.0, -24.0),
        (0.5, -7.0),
        (0.7, 0.0),
        (0.8, 1.9),
        (0.975, 3.0),
        (1.0, 6.0),
    )
    evidence_length: float = 16.0  # the metres of newly seen surface that count as that much
    most_evidence: float = 2.0  # one scan counts as at most this many such lengths
    patch: float = 0.5  # the side in metres of the squares by which seen surface is remembered
    memory: int = 30  # for this many updates
    least_renewal: float = 0.03  # in a view that stays the same, an update replaces this share
    max_hypotheses: int = 24
    place: tuple[float, float] = (3.75, 0.5)  # the radius of one place, in cells and in radians
    newcomer: float = 0.37  # the prior of a newly listed place, beside the best unlisted one's
    forget: float = 0.004  # the odds of having been carried, to elsewhere or off the map
    back_on_map: float = 0.05  # the odds of coming from off the map to a place on it
    enter_confidence: float = 0.95  # the probability that one place needs
    search_every: int = 4  # scans, while a lost robot stands still

    # The check of the laser's mounting. Both are shares of a scan; see `MountingCheck`.
    mounting_slack: float = 0.02
    mounting_limit: float = 0.3

    def __post_init__(self) -> None:
        for each in fields(self):
            if each.metadata:
                value, (lowest, highest) = getattr(self, each.name), each.metadata["range"]
                if not lowest <= value <= highest:
                    raise DataError(
                        f"{each.name} must be from {lowest:g} to {highest:g}, not {value}"
                    )


# The default and the meaning of each setting that the node and the command offer.
OPTIONS: dict[str, tuple[Any, str]] = {
    each.name: (each.default, each.metadata["help"]) for each in fields(Settings) if each.metadata
}
