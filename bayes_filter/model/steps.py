"""The rules of steps, timeouts and `per_step`, which live and recorded readings both follow."""

from typing import Any

import numpy as np

from bayes_filter.arrays import Array, Ints
from bayes_filter.errors import ModelError
from bayes_filter.model.channels import Channel
from bayes_filter.model.inputs import Inputs
from bayes_filter.sensors import STATISTICS, Encoded

MAX_FOLLOWED = 10_000  # steps at the start of a gap in which a decision follows the silence
NO_STD = "a step with one value has no std; make the steps longer than the time between messages"
NEVER = 1 << 62  # nanoseconds; longer than any timeout
LONG_AGO = -NEVER


def period_end(stamp: Any, period: int) -> Any:
    """The end of the step that a stamp falls in. The end itself belongs to the next step."""
    return (stamp // period + 1) * period


def expiry(channel: Channel, heard: Any) -> Any:
    """The last moment at which a reading made then is fresh, and still holds."""
    return heard + (channel.timeout_ns or NEVER)


def holds_for_ever(channel: Channel) -> bool:
    """Whether its last reading counts in every step, however old it is."""
    return channel.per_step == "hold" and not channel.timeout


def longest_timeout(inputs: Inputs) -> int:
    """Of any sensor or signal, in nanoseconds; 0 if there is none."""
    return max((each.timeout_ns or 0 for each in inputs.observed.values()), default=0)


def read_for(inputs: Inputs, sensor: str) -> frozenset[str]:
    """The channels whose readings a sensor rests on: those that its `value` uses, or itself."""
    return inputs.values.uses.get(sensor, frozenset([sensor]))


def trigger_channels(inputs: Inputs) -> list[str]:
    """Those whose messages end steps. A classifier may have none, and yet no period."""
    try:
        return inputs.topics.get(inputs.trigger_topic() or "", [])
    except ModelError:
        return []


def waiting_will_count(inputs: Inputs) -> bool:
    """Whether a reading that waits for its step is sure to count.

    A trigger with no timeout may die unnoticed.
    """
    return bool(inputs.period or inputs.timeouts.keys() & trigger_channels(inputs))


def combine(channel: Channel, values: Array, starts: Ints) -> Encoded:
    """One reading for each step, whose own readings begin at `starts`."""
    counts = np.diff(starts, append=len(values))
    if channel.per_step not in STATISTICS:
        lasts = starts + counts - 1
        symbols = channel.value_type.as_symbols(values) if channel.per_step == "hold" else None
        return Encoded(values[lasts if symbols is None else _keeping_blips(symbols, starts, lasts)])
    with np.errstate(invalid="ignore", over="ignore"):
        if channel.per_step in ("min", "max"):
            extreme = np.minimum if channel.per_step == "min" else np.maximum
            return channel.value_type.encode_all(extreme.reduceat(values, starts))
        # Measured from the step's first reading, a constant has exactly its own mean.
        first = np.nan_to_num(values[starts], posinf=0, neginf=0)
        offsets = values - first.repeat(counts)
        means = np.add.reduceat(offsets, starts) / counts
        if channel.per_step == "mean":
            return channel.value_type.encode_all(first + means)
        squares = np.add.reduceat((offsets - means.repeat(counts)) ** 2, starts)
        return channel.value_type.encode_all(
            np.where(counts > 1, np.sqrt(squares / counts), np.nan)
        )


def _keeping_blips(symbols: Array, starts: Ints, lasts: Ints) -> Ints:
    """A symbol that comes and goes inside a step, as a short bump does, takes that step.

    The last one is held, so it counts from the next step on.
    """
    counts = lasts - starts + 1
    held = np.append(-1, symbols[lasts[:-1]])
    blips = (symbols != held.repeat(counts)) & (symbols != symbols[lasts].repeat(counts))
    latest = np.maximum.reduceat(np.where(blips, np.arange(len(symbols)), -1), starts)
    return np.where(latest >= 0, latest, lasts)
