"""A bag's stamps: repeats, wild ones, latched ones, loops, and topics on different clocks."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from bayes_filter.arrays import Bools, Ints
from bayes_filter.errors import DataError, listing
from bayes_filter.model.inputs import SECOND
from bayes_filter.recordings.bags import Bag
from bayes_filter.stamps import FAR, LOOP, Message, is_late, is_repeat, is_wild

CLOCK, CLOCK_TYPE = "/clock", "rosgraph_msgs/msg/Clock"
Arrival = Callable[[Ints], Ints]  # receive times -> what a node's clock showed then


def clock_time(message: Any) -> int:
    return int(message.clock.sec * SECOND + message.clock.nanosec)


def arrival_in(bag: Bag) -> Arrival:
    """The latest /clock at each receive time, if the bag has one; otherwise that time itself."""
    if not (CLOCK in bag.types and bag.types[CLOCK][CLOCK_TYPE]):
        return lambda received: received
    bag.choose(CLOCK, CLOCK_TYPE)

    @cache  # Most models never ask.
    def ticks() -> Ints:
        times = ((at, clock_time(message)) for _, at, message in bag.messages([CLOCK]))
        return np.fromiter(chain.from_iterable(times), np.int64).reshape(-1, 2).T

    def arrival(received: Ints) -> Ints:
        latest = ticks()[0].searchsorted(received, "right") - 1
        return np.asarray(ticks()[1, np.maximum(latest, 0)])

    return arrival


def repeats(stamps: Ints, arrivals: Callable[[], Ints], values: Callable[[int], Any]) -> Bools:
    """Which of a topic's messages a frozen driver sent again. `values(n)` are the nth one's."""
    found = np.zeros(len(stamps), bool)
    if len(suspects := np.flatnonzero((np.diff(stamps) == 0) & (stamps[1:] != 0)) + 1):
        clock = arrivals()
        for place in suspects.tolist():
            if not found[place - 1]:
                first = Message(stamps[place - 1], clock[place - 1], values(place - 1))
            found[place] = is_repeat(first, Message(stamps[place], clock[place], values(place)))
    return found


def wild(stamps: Ints, received: Ints, max_delay: int) -> Bools:
    """Which of a topic's stamps are lone faults."""
    found = np.zeros(len(stamps), bool)
    if len(stamps) < 3:
        return found
    before, middle, after = slice(-2), slice(1, -1), slice(2, None)
    threes = [[times[part] for part in (before, middle, after)] for times in (stamps, received)]
    found[middle] = is_wild(threes[0], threes[1], max_delay)
    # An end has neighbours on one side only. Unless it is out of order, it may be a real leap.
    for three, pair in ([1, 0, 2], stamps[:2]), ([-3, -1, -2], stamps[-2:]):
        limit = FAR if pair[0] <= pair[1] else max_delay
        found[three[1]] = is_wild(stamps[three], received[three], limit)
    return found


def latched_stamp(stamp: int, received: int, others: tuple[Ints, Ints], max_delay: int) -> int:
    """A latched message counts from when it came, however old its stamp.

    `others` are the stamps and receive times of messages that show what time it was then.
    """
    place = int(others[1].searchsorted(received))
    lags = np.sort((others[1] - others[0])[max(0, place - 2) : place + 3])
    time = received - int(lags[(len(lags) - 1) // 2])
    return time if is_late(stamp, time, max_delay) else stamp


def passes(stamps: Ints, max_delay: int) -> Ints:
    """For each message, how often the stamps have started again before it."""
    starts = np.zeros(len(stamps), np.int64)
    for first in np.flatnonzero(np.diff(stamps) < -max_delay) + 1:
        following = stamps[first : first + LOOP]
        starts[first] = len(following) == LOOP and following.max() < stamps[first - 1] - max_delay
    return starts.cumsum()


def check_one_clock(
    topics: Mapping[str, tuple[Ints, Ints]], arrival: Arrival, max_delay: int
) -> None:
    """Messages received together must be stamped together. Takes each topic's two times."""
    busiest = max(topics, key=lambda topic: len(topics[topic][0]))
    stamps, received = topics[busiest]
    for topic, (own_stamps, own_received) in topics.items():
        during = (own_received >= received[0]) & (own_received <= received[-1])
        offsets = own_stamps - own_received - np.interp(own_received, received, stamps - received)
        # Simulation time drifts from the wall's, and a latched message is old by design.
        close = during.sum() >= LOOP
        apart = abs(np.median(offsets[during] if close else offsets))
        if apart > (max_delay if close else 60 * FAR):
            odd = [
                name
                for name, (stamped, heard) in topics.items()
                if abs(np.median(stamped - arrival(heard))) > max_delay
            ]
            raise DataError(
                f"{topic} and {busiest} are on different clocks, {apart / SECOND:.4g} s apart; "
                f"give the sensors on {listing(odd or [topic, busiest])} 'stamp: arrival'; "
                "or record with /clock and one use_sim_time on all nodes; or raise --max-delay"
            )
