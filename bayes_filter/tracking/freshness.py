"""Which sensors have a fresh reading now, though the node's clock may stop, start or jump."""

from collections.abc import Mapping

_LEAP = 1 << 62  # nanoseconds; longer than any timeout


class Freshness:
    """Keeps a clock of its own, `now`, which runs with the node's clock.

    When the node's clock jumps, nobody can say how old the readings are. This clock then leaps
    past every timeout, so they are all stale.

    `expiries` holds the last moment, on this clock, at which each sensor's newest reading is fresh.
    """

    def __init__(self, timeouts: Mapping[str, int]) -> None:
        self._timeouts = timeouts
        self.now = self._node_time = 0

    def follow(self, node_time: int) -> None:
        """The node's time is 0 until simulation time begins. Nothing is fresh until then."""
        passed = node_time - self._node_time
        self.now += passed if passed >= 0 and self._node_time else _LEAP
        self._node_time = node_time

    def distrust(self) -> None:
        self.now += _LEAP

    def go_on_from(self, other: "Freshness") -> None:
        self.now, self._node_time = other.now, other._node_time

    def stale(self, expiries: Mapping[str, int]) -> list[str]:
        stale = []
        for name in self._timeouts:
            if not (self._node_time and name in expiries and expiries[name] >= self.now):
                stale.append(name)
        return stale

    def time_left(self, expiries: Mapping[str, int]) -> int:
        """Nanoseconds until a sensor may next turn stale.

        One that is stale now could recover at once, and be stale again a timeout later.
        """
        stale = set(self.stale(expiries))
        return min(
            timeout if name in stale else expiries[name] + 1 - self.now
            for name, timeout in self._timeouts.items()
        )
