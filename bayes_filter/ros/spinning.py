"""Spin on the fastest executor there is, and stop cleanly."""

import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import rclpy
from rclpy import executors
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

try:
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # before rclpy 7.1.4
    Executor = executors.SingleThreadedExecutor


def spin(*nodes: Any, until: Callable[[], bool] = lambda: False) -> None:
    """Serve these nodes until ROS shuts down, or `until()` is true."""
    context = nodes[0].context
    executor, never = Executor(context=context), Future()
    for node in nodes:
        executor.add_node(node)
    try:
        # EventsExecutor.spin() keeps a core busy while idle. This does not.
        while context.ok() and not until():
            executor.spin_until_future_complete(never, 0.25)
    finally:
        for node in nodes:
            executor.remove_node(node)


def run(make_node: Callable[[], Any]) -> None:
    """Be a process with one node. A signal ends it between callbacks, never inside one."""
    signals: list[int] = []
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, lambda received, _: signals.append(received))
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = make_node()
        with suppress(executors.ExternalShutdownException):
            spin(node, until=lambda: bool(signals))
        node.destroy_node()
    finally:
        rclpy.try_shutdown()
        # ros2 launch repeats the terminal's Ctrl-C, and Python drops its handlers as it exits.
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, signal.SIG_IGN)
