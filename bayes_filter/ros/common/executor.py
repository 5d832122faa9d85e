"""Spin on the fastest executor there is, and stop cleanly."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import rclpy
from rclpy import executors, signals
from rclpy.node import Node
from rclpy.task import Future

from bayes_filter.ros.common.entities import steady_timer
from bayes_filter.ros.compat import FastestExecutor

_SIGNALS = signal.SIGINT, signal.SIGTERM
_TURN = 0.25  # seconds between checks on whether to stop


def spin(*nodes: Node, until: Callable[[], bool] = lambda: False) -> None:
    """Serve these nodes until ROS shuts down, a signal comes, or `until()` is true.

    On a signal or an error, each node that has a `fail_safe` method has it called first.
    """
    context = nodes[0].context
    executor, is_done, turn = FastestExecutor(context=context), False, Future()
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


def run(make_node: Callable[[], Node]) -> None:
    """Be a process with one node. A signal ends it between callbacks, never inside one."""
    received: list[int] = []
    for number in _SIGNALS:
        signal.signal(number, lambda own, _: received.append(own))
    rclpy.init(signal_handler_options=signals.SignalHandlerOptions.NO)
    try:
        node = make_node()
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
