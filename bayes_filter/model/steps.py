"""The rules of steps, timeouts and `per_step`, which live and recorded readings both follow."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.model.channels import Sensor
from bayes_filter.sensors import STATISTICS, Encoded

MAX_FOLLOWED = 10_000  # steps at the start of a gap in which a decision follows the silence
NO_STD = "a step with one value has no std; make the steps longer than the time between messages"
_NEVER = 1 << 62


def period_end(stamp: Any, period: int) -> Any:
    """The end of the step that a stamp falls in. The end itself belongs to the next step."""
    return (stamp // period + 1) * period


def expiry(sensor: Sensor, heard: Any) -> Any:
    """The last moment at which a reading made then is fresh, and still holds."""
    return heard + (sensor.timeout_ns or _NEVER)


def combine(sensor: Sensor, values: Array, starts: Ints) -> Encoded:
    """One reading for each step, whose own readings begin at `starts`."""
    counts = np.diff(starts, append=len(values))
    if sensor.per_step not in STATISTICS:
        lasts = starts + counts - 1
        if sensor.per_step == "hold" and sensor.kind.is_symbolic:
            return Encoded(values[_keeping_blips(values, starts, lasts)])
        return Encoded(values[lasts])
    with np.errstate(invalid="ignore", over="ignore"):
        if sensor.per_step in ("min", "max"):
            extreme = np.minimum if sensor.per_step == "min" else np.maximum
            return sensor.kind.encode_all(extreme.reduceat(values, starts))
        # Measured from the step's first reading, a constant has exactly its own mean.
        first = np.nan_to_num(values[starts], posinf=0, neginf=0)
        offsets = values - first.repeat(counts)
        means = np.add.reduceat(offsets, starts) / counts
        if sensor.per_step == "mean":
            return sensor.kind.encode_all(first + means)
        squares = np.add.reduceat((offsets - means.repeat(counts)) ** 2, starts)
        return sensor.kind.encode_all(np.where(counts > 1, np.sqrt(squares / counts), np.nan))


def _keeping_blips(symbols: Array, starts: Ints, lasts: Ints) -> Ints:
    """A symbol that comes and goes inside a step, as a short bump does, takes that step.

    The last one is held, so it counts from the next step on.
    """
    counts = lasts - starts + 1
    held = np.append(-1, symbols[lasts[:-1]])
    blips = (symbols != held.repeat(counts)) & (symbols != symbols[lasts].repeat(counts))
    latest = np.maximum.reduceat(np.where(blips, np.arange(len(symbols)), -1), starts)
    return np.where(latest >= 0, latest, lasts)
