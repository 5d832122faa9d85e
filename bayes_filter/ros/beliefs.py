"""Beliefs as messages."""

import struct
from array import array
from functools import lru_cache
from typing import Any

import numpy as np
from rclpy.serialization import serialize_message

from bayes_filter.arrays import Floats
from bayes_filter.inference.numerics import entropy
from bayes_filter.model.inputs import SECOND
from bayes_filter.msg import Belief
from bayes_filter.names import Names

MAX_NAMED_STATES = 1000

_LATEST = (1 << 31) * SECOND - 1  # that a stamp can hold
_STAMP, _DOUBLE = struct.Struct("=iI"), struct.Struct("=d")
_MARK = -np.pi  # a placeholder, whose bytes are easy to find in a serialized message


def doubles(values: Floats) -> "array[float]":
    """As rclpy holds a float64[], which it then need not check element by element."""
    return array("d", values.tobytes())


def listed(states: Names) -> list[str]:
    return list(states) if len(states) <= MAX_NAMED_STATES else []


def set_stamp(header: Any, time: int) -> None:
    header.stamp.sec, header.stamp.nanosec = divmod(min(time, _LATEST), SECOND)


class Beliefs:
    """Makes the `Belief` messages over some states. `time` is in nanoseconds."""

    def __init__(self, states: Names, frame_id: str) -> None:
        self._states, self._listed, self._frame_id = states, listed(states), frame_id
        self._pieces = lru_cache(MAX_NAMED_STATES)(self._cut)

    def message(self, probabilities: Floats, time: int) -> Any:
        return self._message(
            probabilities, int(probabilities.argmax()), entropy(probabilities), time
        )

    def serialized(self, probabilities: Floats, time: int) -> bytes:
        """The same, ready to publish.

        Filling in a message and converting it costs more than the filter's step. So ROS serializes
        one message for each most likely state, and each step only puts its numbers in.
        """
        opening, names, most_likely, ending = self._pieces(int(probabilities.argmax()))
        stamp = _STAMP.pack(*divmod(min(time, _LATEST), SECOND))
        bits = _DOUBLE.pack(entropy(probabilities))
        return b"".join((opening, stamp, names, probabilities.tobytes(), most_likely, bits, ending))

    def _message(self, probabilities: Floats, best: int, bits: float, time: int) -> Any:
        message = Belief(states=self._listed, most_likely=self._states[best], entropy=bits)
        message.probabilities = doubles(probabilities)
        message.header.frame_id = self._frame_id
        set_stamp(message.header, time)
        return message

    def _cut(self, best: int) -> tuple[bytes, bytes, bytes, bytes]:
        """The bytes around the stamp, the probabilities and the entropy."""
        marks = np.full(len(self._states), _MARK)
        whole = serialize_message(self._message(marks, best, _MARK, _LATEST))
        opening, _, rest = whole.partition(_STAMP.pack(*divmod(_LATEST, SECOND)))
        names, _, rest = rest.partition(marks.tobytes())
        most_likely, _, ending = rest.rpartition(_DOUBLE.pack(_MARK))
        return opening, names, most_likely, ending
