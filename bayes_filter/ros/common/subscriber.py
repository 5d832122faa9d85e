"""Hear one topic, whatever its publishers' QoS, and know how long each message waited."""

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from bayes_filter.online.health import ERROR, WARN
from bayes_filter.ros import compat
from bayes_filter.ros.common.executor import LOOK, steady_timer
from bayes_filter.ros.common.messages import decoder, message_class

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


MAX_BYTES = 64_000_000
_OVERHEAD = 200  # bytes that a message takes here besides its own
_TURN = 20_000_000  # nanoseconds of reading, after which timers and other topics get a turn
_REFILL = 2_000_000  # nanoseconds for which new messages may be left with the middleware


class Backlog:
    """A queue for one topic. The middleware's own will not do: it has no bound in bytes, it does
    not count what it drops, and it does not say how long a message waited.

    `read(data, waited)` gets each in turn. With a `patience`, one that has waited longer is dropped
    for those behind it. `lose(count, why, level)` hears of all drops. Times are nanoseconds.
    """

    def __init__(
        self, read: Callable[[bytes, int], None], lose: Callable[[int, str, int], None]
    ) -> None:
        self._read, self._lose = read, lose
        self.patience: int | None = None
        self.messages: deque[tuple[bytes, int]] = deque()  # with when each came, on a steady clock
        self._bytes = 0

    def add(self, data: bytes, waited: int) -> None:
        self.messages.append((data, time.monotonic_ns() - waited))
        self._bytes += len(data) + _OVERHEAD
        while self._bytes > MAX_BYTES and len(self.messages) > 1:
            self._drop(f"over {MAX_BYTES // 10**6} MB of them were waiting")

    def waited(self) -> int:
        """How long the oldest message has waited."""
        return time.monotonic_ns() - self.messages[0][1] if self.messages else 0

    def work(self, refill: Callable[[], None]) -> None:
        """Read messages for one turn. `refill` adds those that have come in the meantime."""
        now = refilled = time.monotonic_ns()
        stop, messages = now + _TURN, self.messages
        while messages and now < stop:
            waited = now - messages[0][1]
            if self.patience and waited > self.patience and len(messages) > 1:
                self._drop("dropped its oldest messages to read fresh ones")
            else:
                self._read(self._pop(), waited)
            now = time.monotonic_ns()
            if not messages or now - refilled > _REFILL:
                refill()
                now = refilled = time.monotonic_ns()

    def _pop(self) -> bytes:
        data, _ = self.messages.popleft()
        self._bytes -= len(data) + _OVERHEAD
        return data

    def _drop(self, why: str) -> None:
        self._pop()
        self._lose(1, f"the node has fallen behind, and {why}", ERROR)


try:
    from rclpy.event_handler import SubscriptionEventCallbacks
except ImportError:  # Humble
    from rclpy.qos_event import SubscriptionEventCallbacks

_LINGER = 1.0  # seconds for which a subscription outlasts its publishers, for messages on the way
_HELD_UP = round(2e9 * LOOK)  # nanoseconds with no look, after which the node counts as held up
_MOST_TAKEN = 500  # from the middleware at a time, so that a flood cannot hold up the node


class Listener(Protocol):
    """Whoever a topic is for. Times are nanoseconds."""

    patience: int | None  # how long a message may wait for its turn; None is for ever

    def hear(self, message: Any, waited: int) -> None: ...

    def lose(self, count: int, why: str, level: int) -> None: ...

    def complain(self, kind: str, problem: str) -> None: ...


class _Subscription:
    def __init__(self, subscription: Any) -> None:
        self.subscription = subscription
        self.take, self.losses = compat.taker(subscription), compat.Losses(subscription)
        self.needed_at = time.monotonic()


class Subscriber:
    """Call `look` every `LOOK` seconds. `wishes` is a sensor's `qos`."""

    def __init__(
        self, node: Any, topic: str, type_name: str, wishes: dict[str, Any], listener: Listener
    ) -> None:
        self._node, self._topic, self._resolved = node, topic, node.resolve_topic_name(topic)
        self._type_name, self._type, self._wishes = type_name, message_class(type_name), wishes
        self._decode = decoder(self._type)
        self.backlog = Backlog(self._read, lambda *loss: self._listener.lose(*loss))
        self.serve(listener)
        self._open: dict[Quality, _Subscription] = {}
        self._duplicates = Duplicates()
        self._offers: set[Quality] = set()
        self._heard = False  # whether the present publishers have sent anything
        self._looked = time.monotonic_ns()
        self._resume = steady_timer(node, 0.001, self._work)  # goes on with a long backlog
        self._resume.cancel()
        self._follow_publishers()

    def serve(self, listener: Listener) -> None:
        self._listener, self.backlog.patience = listener, listener.patience

    def look(self) -> None:
        """Follow the publishers, and count what the middleware has lost."""
        self._refill()
        self._looked = time.monotonic_ns()
        self._duplicates.forget()
        self._follow_publishers()
        losses = [each.losses.take() for each in self._open.values()]
        if count := sum(n for q, n in zip(self._open, losses, strict=True) if self._matters(q)):
            self._listener.lose(count, "the network or a queue dropped them", WARN)
        self._work()

    def close(self) -> None:
        for quality in list(self._open):
            self._unsubscribe(quality)
        self._node.destroy_timer(self._resume)

    def _receive(self, quality: Quality, data: bytes) -> None:
        if not self._offers:  # this may be a new publisher's first
            self._follow_publishers()
        if quality not in self._open:
            return
        self._heard = True
        # rclpy does not say when it came. If the node has been held up, assume the earliest.
        waited = max(0, time.monotonic_ns() - self._looked - _HELD_UP)
        following = self._open[quality].take()  # if there is one, this one is at least as old
        if not (following or self.backlog.messages or len(self._open) > 1):
            self._read(data, waited)
            return
        self._queue(quality, data, max(waited, _waited(following[1]) if following else 0))
        if following:
            self._queue(quality, following[0], _waited(following[1]))
        self._refill()
        self._work()

    def _refill(self) -> None:
        for quality, each in self._open.items():
            for _ in range(_MOST_TAKEN):
                if not (taken := each.take()):
                    break
                self._queue(quality, taken[0], _waited(taken[1]))

    def _queue(self, quality: Quality, data: bytes, waited: int) -> None:
        self._heard = True
        if len(self._open) == 1 or self._duplicates.is_new(data, quality):
            self.backlog.add(data, waited)

    def _work(self) -> None:
        if not self._resume.is_canceled():
            self._resume.cancel()  # or it would pile up events ahead of every other timer
        self.backlog.work(self._refill)
        if self.backlog.messages:
            self._resume.reset()

    def _read(self, data: bytes, waited: int) -> None:
        try:
            message = self._decode(data)
        except (RuntimeError, ValueError):
            self._listener.lose(1, f"they do not fit this workspace's {self._type_name}", WARN)
        else:
            self._listener.hear(message, waited)

    def _matters(self, quality: Quality) -> bool:
        """Whether this subscription's losses count. A reliable one makes up for a best-effort's."""
        return quality.reliable or not any(offer.reliable for offer in self._offers)

    def _follow_publishers(self) -> None:
        had_none, self._offers = not self._offers, self._find_offers()
        self._heard &= bool(self._offers)
        # A new latched subscription would fetch a message that has already been counted.
        may_latch = not self._heard or any(quality.latched for quality in self._open)
        needed = wanted(self._offers, self._wishes, may_latch)
        if not all(any(each.hears(offer) for each in needed) for offer in self._offers):
            problem = "has a publisher that offers less than the model's 'qos' asks for"
            self._listener.complain("qos", f"{self._resolved} {problem}")
        now = time.monotonic()
        for quality in needed:
            if quality not in self._open:
                self._subscribe(quality)
            self._open[quality].needed_at = now
        for quality in self._open.keys() - needed:
            # If the first publisher is reliable, the best-effort subscription goes at once.
            # Otherwise it could deliver part of a burst out of order.
            is_spare = had_none and Quality(True, False) in needed and not quality.reliable
            if is_spare or now - self._open[quality].needed_at > _LINGER:
                self._unsubscribe(quality)

    def _find_offers(self) -> set[Quality]:
        offers = set()
        for type_name, profile in compat.publishers(self._node, self._resolved):
            if type_name == self._type_name:
                offers.add(Quality.of(profile))
            else:
                problem = f"is published as {type_name}, not {self._type_name}"
                self._listener.complain("type", f"{self._resolved} {problem}")
        return offers

    def _subscribe(self, quality: Quality) -> None:
        subscription = self._node.create_subscription(
            self._type,
            self._topic,
            partial(self._receive, quality),
            quality.profile(self._wishes.get("depth", DEPTH)),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=True,
        )
        self._open[quality] = _Subscription(subscription)

    def _unsubscribe(self, quality: Quality) -> None:
        closing = self._open.pop(quality)
        closing.losses.close()
        self._node.destroy_subscription(closing.subscription)
        self._duplicates.forget(older_than=0)


def _waited(info: dict[str, Any]) -> int:
    """Nanoseconds since the middleware received a message, or 0 if it does not say."""
    return max(0, time.time_ns() - info["received_timestamp"]) if info["received_timestamp"] else 0
