"""How old readings are now, on a clock that may stop, start or jump."""

from collections.abc import Mapping

from bayes_filter.model.inputs import Sensor
from bayes_filter.steps import can_go_stale, expiry

_AEON = 1 << 62  # nanoseconds; longer than any timeout


class Freshness:
    """Keeps a clock of its own. It follows the node's, and leaps past every timeout when that one
    cannot be trusted, so whatever was heard before is then stale.
    """

    def __init__(self, sensors: Mapping[str, Sensor]) -> None:
        self.sensors = {name: each for name, each in sensors.items() if can_go_stale(each)}
        self.now = self._node_time = 0

    def follow(self, node_time: int) -> None:
        """The node's time is 0 until simulation time begins. Nothing is fresh until then."""
        passed = node_time - self._node_time
        self.now += passed if passed >= 0 and self._node_time else _AEON
        self._node_time = node_time

    def distrust(self) -> None:
        self.now += _AEON

    def go_on_from(self, other: "Freshness") -> None:
        self.now, self._node_time = other.now, other._node_time

    def time_left(self, heard: Mapping[str, int]) -> dict[str, int]:
        """For each sensor that is fresh, the nanoseconds until it is stale.

        `heard` holds when each one's newest reading was made, on this clock.
        """
        return {
            name: left
            for name, made in heard.items()
            if (left := expiry(self.sensors[name], made) + 1 - self.now) > 0 and self._node_time
        }
