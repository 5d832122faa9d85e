"""A topic's queue in the node."""

import time

import pytest

pytest.importorskip("bayes_filter.msg", reason="needs ROS 2, and the package built")
from bayes_filter.ros.common.subscriber import Backlog

HOUR = 3600 * 10**9


@pytest.mark.parametrize("size", [4, 3000, 100_000])
def test_the_fresh_messages_are_read_in_order_and_the_old_are_counted(size):
    read, lost = [], []
    backlog = Backlog(int, lambda number, _: read.append(number), lambda *loss: lost.append(loss))
    backlog.max_age, old = HOUR, {0, 1, 5, 6, 20, 38}
    for number in range(40):
        came = time.monotonic_ns() - 2 * HOUR * (number in old)
        backlog.add(str(number).encode().ljust(size), came)
    while backlog.messages:
        backlog.work(refill=lambda: None)
    assert read == [number for number in range(40) if number not in old]
    assert sum(count for count, *_ in lost) == len(old)


def test_a_big_message_that_is_dropped_is_never_decoded():
    decoded = []
    backlog = Backlog(lambda data: decoded.append(data[0]), lambda *_: None, lambda *_: None)
    backlog.max_age = HOUR
    for number, age in enumerate([0, 2 * HOUR, 2 * HOUR, 0]):
        backlog.add(bytes([number]) * 1_000_000, time.monotonic_ns() - age)
    while backlog.messages:
        backlog.work(refill=lambda: None)
    assert decoded == [0, 3]
