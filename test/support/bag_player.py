"""Play a bag over DDS with its own timing, as `ros2 bag play` does."""

import time

import pytest
from rosgraph_msgs.msg import Clock

from bayes_filter.ros.common.messages import message_class


def _filled(message, source):
    """Field by field, since an old bag's layout may not be this distribution's."""
    for name in message.get_fields_and_field_types():
        value = getattr(source, name, getattr(message, name))
        if hasattr(value, "__msgtype__"):
            value = _filled(getattr(message, name), value)
        setattr(message, name, value.tolist() if hasattr(value, "tolist") else value)
    return message


def clock_at(nanoseconds):
    message = Clock()
    message.clock.sec, message.clock.nanosec = divmod(nanoseconds, 10**9)
    return message


class BagPlayer:
    """Topics go into the robot's namespace, /clock included: remap the node's to `clock`."""

    def __init__(self, robot, path, topics, *, clock=False):
        """With `clock`, the bag's own /clock is played, or else one made from its receive times."""
        pytest.importorskip("rosbags")
        from bayes_filter.offline.bags.bag import open_bag

        self._robot = robot
        with open_bag(path) as bag:
            own_clock = clock and bag.counts["/clock"]
            topics = [*topics, "/clock"] if own_clock else topics
            types = {topic: message_class(bag.type_of(topic)) for topic in topics}
            self._schedule = [
                (received, topic, _filled(types[topic](), message))
                for topic, received, message in bag.messages(topics)
            ]
        if clock and not own_clock:
            types["/clock"] = Clock
            ticks = range(self._schedule[0][0], self._schedule[-1][0], 25_000_000)
            self._schedule += [(tick, "/clock", clock_at(tick)) for tick in ticks]
            self._schedule.sort(key=lambda entry: entry[0])
        self.publishers = {t: robot.publisher(t.lstrip("/"), kind) for t, kind in types.items()}

    def play(self, rate=1.0):
        started, first = time.monotonic(), self._schedule[0][0]
        for received, topic, message in self._schedule:
            self._robot.wait(started + (received - first) / 1e9 / rate - time.monotonic())
            self.publishers[topic].publish(message)
