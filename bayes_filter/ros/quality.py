"""Which subscriptions it takes to hear all of a topic's publishers, and each message once."""

import time
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Fast DDS stops at 5,000 whatever the depth. Past that, a reliable publisher sends again later.
DEPTH = 16_384
_SKEW = 2.0  # seconds within which two subscriptions get the same message


class Quality(NamedTuple):
    reliable: bool
    latched: bool

    @classmethod
    def of(cls, profile: Mapping[str, Any]) -> "Quality":
        return cls(
            profile["reliability"] != ReliabilityPolicy.BEST_EFFORT,
            profile["durability"] == DurabilityPolicy.TRANSIENT_LOCAL,
        )

    def hears(self, publisher: "Quality") -> bool:
        return self.reliable <= publisher.reliable and self.latched <= publisher.latched

    def profile(self, depth: int) -> Any:
        return QoSProfile(
            depth=depth,
            reliability=ReliabilityPolicy["RELIABLE" if self.reliable else "BEST_EFFORT"],
            durability=DurabilityPolicy["TRANSIENT_LOCAL" if self.latched else "VOLATILE"],
        )


def wanted(
    offers: Collection[Quality], wishes: Mapping[str, Any], may_latch: bool
) -> list[Quality]:
    """The subscriptions to have: one for each quality that the publishers offer, reliable first.

    `wishes` is a sensor's `qos`, which overrules the offers. With no publisher yet there is one
    of each reliability, so that no first message is missed.
    """
    qualities = {
        Quality(
            wishes.get("reliability", offer.reliable) in ("reliable", True),
            wishes.get("durability", offer.latched and may_latch) in ("transient_local", True),
        )
        for offer in offers or [Quality(True, False), Quality(False, False)]
    }
    return sorted(qualities, reverse=True)


class Duplicates:
    """A publisher may reach several subscriptions. Its message counts on the first to get it."""

    def __init__(self) -> None:
        # For each content, when it last came and how often each subscription has had it.
        self._seen: dict[int, tuple[float, Counter[Quality]]] = {}

    def is_new(self, data: bytes, taker: Quality) -> bool:
        _, counts = self._seen.get(key := hash(data)) or (0.0, Counter())
        self._seen[key] = time.monotonic(), counts
        most = max(counts.values(), default=0)
        counts[taker] += 1
        return counts[taker] > most

    def forget(self, older_than: float = _SKEW) -> None:
        oldest = time.monotonic() - older_than
        self._seen = {key: seen for key, seen in self._seen.items() if seen[0] > oldest}
