"""Sensor health on /diagnostics."""

import time
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue

from bayes_filter.tracking.explain import sample_surprises
from bayes_filter.tracking.tracker import Tracker
from bayes_filter.tracking.window import Step

_INTERVAL = 0.95  # seconds


class Diagnostics:
    def __init__(self, node: Any) -> None:
        self._node = node
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._reported = 0.0
        self._judged: Step | None = None

    def look(self, tracker: Tracker) -> None:
        uptime = time.monotonic()
        tracker.health.look(tracker.now, uptime)
        if uptime - self._reported < _INTERVAL:
            return
        self._reported = uptime
        for each in sample_surprises(tracker.window, self._judged):
            tracker.health.note_surprise(each.name, each.surprise)
        self._judged = tracker.window.newest()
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
            for status in tracker.health.report(tracker.now)
        ]
        self._publisher.publish(message)
