"""What a user may tune. The node's parameters and the command's options are made from these."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

from bayes_filter.errors import DataError


def _setting(default: float, lowest: float, highest: float, meaning: str) -> Any:
    return field(default=default, metadata={"range": (lowest, highest), "help": meaning})


@dataclass(frozen=True)
class Settings:
    """The localizer's settings. Where AMCL has the same one, it has AMCL's name."""

    resolution: float = _setting(0.2, 0.05, 5, "the side of a grid cell, in metres")
    laser_max_range: float = _setting(20.0, 2, 100, "longer beams are left out, in metres")
    odometry_noise: float = _setting(0.1, 0, 1, "the odometry's error, per metre and per radian")
    update_min_d: float = _setting(0.25, 0, 10, "a scan is new after driving this many metres")
    update_min_a: float = _setting(0.2, 0, math.pi, "or after turning this many radians")

    def __post_init__(self) -> None:
        for each in fields(self):
            value, (lowest, highest) = getattr(self, each.name), each.metadata["range"]
            if not lowest <= value <= highest:
                raise DataError(f"{each.name} must be from {lowest:g} to {highest:g}, not {value}")
