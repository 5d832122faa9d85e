"""Spin on the fastest executor there is, and stop cleanly. The node's clock and timers."""

import gc
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import rclpy
from rclpy import executors, signals
from rclpy.clock import Clock, ClockType
from rclpy.task import Future

from bayes_filter.ros import compat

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
        self.now = compat.clock_reader(self._clock) if self.is_simulated else time.time_ns
        was, self._offset = self._offset, self._read_offset()
        return abs(self._offset - was) > _STEP and not self.is_simulated

    @staticmethod
    def _read_offset() -> int:
        # Three tries, since the process may be put aside between the two readings.
        return max(time.time_ns() - time.monotonic_ns() for _ in range(3))


try:
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # before rclpy 7.1.4
    Executor = executors.SingleThreadedExecutor

_SIGNALS = signal.SIGINT, signal.SIGTERM
_TURN = 0.25  # seconds between checks on whether to stop


def spin(*nodes: Any, until: Callable[[], bool] = lambda: False) -> None:
    """Serve these nodes until ROS shuts down, a signal comes, or `until()` is true.

    On a signal or an error, each node that has a `fail_safe` method gets a last word first.
    """
    context = nodes[0].context
    executor, is_done, turn = Executor(context=context), False, Future()
    # An overloaded EventsExecutor ignores its timeout, but it does stop for the future.
    timer = steady_timer(nodes[0], _TURN, lambda: turn.done() or turn.set_result(None))
    for node in nodes:
        executor.add_node(node)
    with _signals_held_back() as received:
        try:
            while context.ok() and not received and not (is_done := until()):
                # EventsExecutor.spin() keeps a core busy while idle.
                executor.spin_until_future_complete(turn := Future(), 2 * _TURN)
        finally:
            nodes[0].destroy_timer(timer)
            for node in nodes:
                executor.remove_node(node)
                if not is_done and hasattr(node, "fail_safe"):
                    node.fail_safe()


@contextmanager
def _signals_held_back() -> Iterator[list[int]]:
    """rclpy shuts ROS down the moment that a signal comes, and then nothing can be published."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield received
        return

    options = signals.get_current_signal_handlers_options()
    signals.uninstall_signal_handlers()
    usual = [signal.signal(number, lambda own, _: received.append(own)) for number in _SIGNALS]
    try:
        yield received
    finally:
        for number, handler in zip(_SIGNALS, usual, strict=True):
            signal.signal(number, handler)
        signals.install_signal_handlers(options)
        if received:
            signal.raise_signal(received[0])


def run(make_node: Callable[[], Any]) -> None:
    """Be a process with one node. A signal ends it between callbacks, never inside one."""
    received: list[int] = []
    for number in _SIGNALS:
        signal.signal(number, lambda own, _: received.append(own))
    rclpy.init(signal_handler_options=signals.SignalHandlerOptions.NO)
    try:
        node = make_node()
        gc.freeze()  # or each full collection would go through all that has been imported
        # Old steps are dropped in batches. With room for a batch, a steady node never collects.
        gc.set_threshold(10_000)
        try:
            with suppress(executors.ExternalShutdownException):
                spin(node, until=lambda: bool(received))
        finally:
            node.destroy_node()
    finally:
        rclpy.try_shutdown()
        # ros2 launch repeats the terminal's Ctrl-C, and Python drops its handlers as it exits.
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
