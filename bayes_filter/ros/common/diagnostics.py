"""Health on /diagnostics."""

import time
from collections.abc import Callable, Iterable

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from bayes_filter.online.health import ERROR, Status

_INTERVAL = 0.95  # seconds


class Diagnostics:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reported = 0.0

    def log(self, level: int, text: str) -> None:
        # rclpy ties each line of code to one level.
        if level == ERROR:
            self._node.get_logger().error(text)
        else:
            self._node.get_logger().warning(text)

    def is_due(self) -> bool:
        return time.monotonic() - self._reported >= _INTERVAL

    def report(self, statuses: Callable[[], Iterable[Status]]) -> None:
        """`statuses` is called only if someone listens."""
        self._reported = time.monotonic()
        if not self._publisher.get_subscription_count():
            return
        owner = self._node.get_fully_qualified_name()
        message = DiagnosticArray()
        message.header.stamp = self._node.get_clock().now().to_msg()
        message.status = [
            DiagnosticStatus(
                level=bytes([status.level]),
                name=f"{owner.lstrip('/')}: {status.name}",
                message=status.message,
                hardware_id=owner,
                values=[KeyValue(key=key, value=value) for key, value in status.values.items()],
            )
            for status in statuses()
        ]
        self._publisher.publish(message)
