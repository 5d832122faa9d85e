"""The node's clock, and timers that run whatever it does."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType

from bayes_filter.ros import private

LOOK = 0.2  # seconds between looks at the graph and the sensors, and between repeats of an answer
# Seconds between checks on another thread's work. A guard condition would be prompter, but
# EventsExecutor has none.
POLL = 0.005
_STEP = 100_000_000  # nanoseconds; a smaller change of the system clock does no harm


def steady_timer(node: Any, seconds: float, callback: Callable[[], object]) -> Any:
    """A timer that fires even while simulation time stands still."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


class NodeClock:
    """`now()` is the node's time in nanoseconds. Call `look` every `LOOK` seconds."""

    def __init__(self, node: Any) -> None:
        self._clock, self._offset = node.get_clock(), self._read_offset()
        self.look()

    def look(self) -> bool:
        """Follow `use_sim_time`, and say whether the wall clock has been set, as by NTP."""
        self.is_simulated: bool = self._clock.ros_time_is_active
        # Otherwise ROS's time is the system's, and it is much quicker to ask the system.
        self.now = private.clock_reader(self._clock) if self.is_simulated else time.time_ns
        was, self._offset = self._offset, self._read_offset()
        return abs(self._offset - was) > _STEP and not self.is_simulated

    @staticmethod
    def _read_offset() -> int:
        # Three tries, since the process may be put aside between the two readings.
        return max(time.time_ns() - time.monotonic_ns() for _ in range(3))
