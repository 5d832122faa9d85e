"""Timers that run whatever the node's clock does, and a watch on the system's."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType

LOOK = 0.2  # seconds between looks at the graph and the sensors, and between repeats of an answer
# Seconds between checks on another thread's work. A guard condition would be prompter, but
# EventsExecutor has none.
POLL = 0.005
_STEP = 100_000_000  # nanoseconds; a smaller change of the system clock does no harm


def steady_timer(node: Any, seconds: float, callback: Callable[[], None]) -> Any:
    """A timer that fires even while simulation time stands still."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class SystemClock:
    def __init__(self) -> None:
        self._offset = self._read_offset()

    def has_stepped(self) -> bool:
        """Whether it has been set since the last call, as when NTP finds it wrong."""
        was, self._offset = self._offset, self._read_offset()
        return abs(self._offset - was) > _STEP

    @staticmethod
    def _read_offset() -> int:
        # Three tries, since the process may be put aside between the two readings.
        return max(time.time_ns() - time.monotonic_ns() for _ in range(3))
