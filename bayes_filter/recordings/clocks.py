"""What can be wrong with a bag's stamps: wild ones, loops, and topics on different clocks."""

from collections.abc import Mapping

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError
from bayes_filter.model.inputs import SECOND
from bayes_filter.steps import LOOP, WILD


def wild(stamps: Ints, received: Ints) -> Bools:
    """Lone stamps far from their neighbours', where the receive times show no such leap."""
    if len(stamps) < 3:
        return np.zeros(len(stamps), bool)

    def stands_out(times: Ints) -> Bools:
        middle = np.sort([times[:-2], times[1:-1], times[2:]], axis=0)[1]
        return abs(times - np.pad(middle, 1, "edge")) > WILD  # type: ignore[no-any-return]

    return stands_out(stamps) & stands_out(stamps - received)


def passes(stamps: Ints, max_delay: int) -> Ints:
    """For each message, how often the stamps have started again before it."""
    starts = np.zeros(len(stamps), np.int64)
    for first in np.flatnonzero(np.diff(stamps) < -max_delay) + 1:
        following = stamps[first : first + LOOP]
        starts[first] = len(following) == LOOP and following.max() < stamps[first - 1] - max_delay
    return starts.cumsum()


def check_one_clock(topics: Mapping[str, tuple[Ints, Ints]], max_delay: int) -> None:
    """Messages received together must be stamped together. Takes each topic's two times."""
    busiest = max(topics, key=lambda topic: len(topics[topic][0]))
    stamps, received = topics[busiest]
    for topic, (own_stamps, own_received) in topics.items():
        during = (own_received >= received[0]) & (own_received <= received[-1])
        offsets = own_stamps - own_received - np.interp(own_received, received, stamps - received)
        # Simulation time drifts from the wall's, and a latched message is old by design.
        close = during.sum() >= LOOP
        apart = abs(np.median(offsets[during] if close else offsets))
        if apart > (max_delay if close else 60 * WILD):
            raise DataError(
                f"{topic} and {busiest} are on different clocks, {apart / SECOND:.4g} s apart; "
                "record with the same use_sim_time everywhere and with /clock, or raise --max-delay"
            )
