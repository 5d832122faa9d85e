"""The node's time, and how often a node polls."""

import time
from collections.abc import Callable

from rclpy.node import Node

from bayes_filter.online.health import CLOCK, ERROR, Faults
from bayes_filter.ros import compat

# Seconds between polls of the graph and the sensors, and between repeats of a decision.
POLL_PERIOD = 0.2

_JUMP = 100_000_000  # nanoseconds; a smaller change of the system clock does no harm


class NodeClock:
    """`now()` is the node's time in nanoseconds. Call `poll` every `POLL_PERIOD`."""

    now: Callable[[], int]
    is_simulated: bool

    def __init__(self, node: Node) -> None:
        self._clock, self._offset = node.get_clock(), _system_offset()
        self.poll()

    def poll(self) -> bool:
        """Follow `use_sim_time`, and say whether the system clock has been set, as by NTP."""
        self.is_simulated = self._clock.ros_time_is_active
        # Unless it is simulated, ROS's time is the system's, which is much quicker to ask for.
        self.now = self._ros_time if self.is_simulated else time.time_ns
        was, self._offset = self._offset, _system_offset()
        return abs(self._offset - was) > _JUMP and not self.is_simulated

    def _ros_time(self) -> int:
        return int(self._clock.now().nanoseconds)


def check_clock_publishers(node: Node, faults: Faults) -> None:
    """Flag a simulation time that jumps to and fro between several publishers' clocks."""
    if not node.get_clock().ros_time_is_active:
        return
    if (count := len(compat.publishers(node, node.resolve_topic_name("/clock")))) > 1:
        problem = (
            f"/clock has {count} publishers, so time jumps between them and messages seem late. "
            "Play a bag that has its own /clock without --clock"
        )
        faults.flag(CLOCK, "publishers", ERROR, problem)


def _system_offset() -> int:
    # Three tries, since the process may be put aside between the two readings.
    return max(time.time_ns() - time.monotonic_ns() for _ in range(3))
