"""Which of a topic's stamps to believe. The node and the bag reader both ask here.

Times are integer nanoseconds. A stamp is the sender's, and an arrival is the receiver's.
"""

from typing import Any, NamedTuple

import numpy as np

from bayes_filter.model.channels import SECOND

MAX_DELAY = 2.0  # seconds by which a reading may be late or early, by default
FAR = 60 * SECOND  # no delay is this long, so times this far apart are on different clocks
LOOP = 3  # this many stamps in a row from the past mean that a bag has started again
ONE_CLOCK = "check use_sim_time on every node, and synchronise the clocks"


class Message(NamedTuple):
    stamp: int  # 0 if it has none
    arrival: int
    values: Any  # all that the model reads from it


def is_repeat(first: Message, message: Message) -> bool:
    """Whether a frozen driver has sent `first` again, stamp and all.

    While the clock stands still, as a simulation's does between ticks, equal stamps are normal.
    """
    return (
        0 != message.stamp == first.stamp
        and message.arrival != first.arrival
        and repr(message.values) == repr(first.values)  # unlike ==, this holds for NaN
    )


def is_wild(stamps: Any, arrivals: Any, max_delay: int) -> Any:
    """Whether the middle one of three stamps in a row is a fault.

    It is if it lies far from both neighbours, the third goes on from the first, and no pause in
    the arrivals explains it. Each argument holds three times, or three arrays of them.
    """

    def stands_out(before: Any, middle: Any, after: Any) -> Any:
        above = middle > np.maximum(before, after) + max_delay
        return above | (middle < np.minimum(before, after) - max_delay)

    lags = [arrival - stamp for stamp, arrival in zip(stamps, arrivals, strict=True)]
    return (stamps[2] >= stamps[0] - max_delay) & stands_out(*stamps) & stands_out(*lags)


def is_late(stamp: Any, time: Any, max_delay: int) -> Any:
    """Whether a stamp is too far behind the filter's time to go into its own step."""
    return stamp < time - max_delay
