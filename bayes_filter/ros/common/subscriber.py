"""Receive one topic, whatever its publishers' QoS, and know how long each message waited."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.serialization import deserialize_message
from rclpy.subscription import Subscription

from bayes_filter.online.clocks import HoldUps
from bayes_filter.online.health import ERROR, WARN
from bayes_filter.ros import compat
from bayes_filter.ros.common.clock import POLL_PERIOD
from bayes_filter.ros.common.entities import steady_timer, subscribe
from bayes_filter.ros.common.messages import message_class

# Fast DDS stops at 5,000 whatever the depth. Past that, a reliable publisher sends again later.
DEPTH = 16_384
MAX_BYTES = 64_000_000  # in one topic's backlog

_MOST_TAKEN = 500  # from the middleware at a time, so that a flood cannot hold up the node
_OVERHEAD = 200  # bytes that a message takes in the backlog besides its own
_RUN = 50_000  # bytes of the backlog that are decoded ahead
_LINGER = 1.0  # seconds for which a subscription outlasts its publishers, for messages on the way
_SKEW = 2.0  # seconds within which two subscriptions get the same message
_HELD_UP = round(2e9 * POLL_PERIOD)  # nanoseconds with no poll, after which the node is held up
_TURN = 20_000_000  # nanoseconds of reading, after which timers and other topics get a turn
_REFILL = 2_000_000  # nanoseconds for which new messages may be left with the middleware


class Listener(Protocol):
    """Whoever a topic is for. Times are nanoseconds."""

    max_queue_age: int | None  # how long a message may wait for its turn; None is for ever

    def receive(self, message: Any, waited: int) -> None: ...

    def lose(self, count: int, why: str, level: int) -> None: ...

    def flag(self, kind: str, problem: str) -> None: ...


class Subscriber:
    """Call `poll` every `POLL_PERIOD`. `qos` is a sensor's key of that name.

    `decode` may take the place of rclpy's decoding. It raises `ValueError` for what does not fit.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        type_name: str,
        qos: Mapping[str, Any],
        listener: Listener,
        decode: Callable[[bytes], Any] | None = None,
    ) -> None:
        self._node, self._topic, self._resolved = node, topic, node.resolve_topic_name(topic)
        self._type_name, self._type, self._requested = type_name, message_class(type_name), qos
        self._decoder = decode or partial(deserialize_message, message_type=self._type)
        self.backlog = Backlog(self._decode, self._read, lambda *loss: self._listener.lose(*loss))
        self.serve(listener)
        self._open: dict[Qos, _OpenSubscription] = {}
        self._duplicates = Duplicates()
        self._offers: set[Qos] = set()
        self._has_received = False  # whether the present publishers have sent anything
        self._hold_ups = HoldUps(_HELD_UP, time.monotonic_ns())
        self._resume = steady_timer(node, 0.001, self._work)  # goes on with a long backlog
        self._resume.cancel()
        self._follow_publishers()

    def serve(self, listener: Listener) -> None:
        self._listener, self.backlog.max_age = listener, listener.max_queue_age

    def poll(self) -> None:
        """Follow the publishers, and count what the middleware has lost."""
        self._hold_ups.note_running(time.monotonic_ns())
        self._refill()
        self._duplicates.forget()
        self._follow_publishers()
        losses = {qos: each.lost.take() for qos, each in self._open.items()}
        # A reliable subscription makes up for what a best-effort one beside it loses.
        is_made_up = any(offer.reliable for offer in self._offers)
        if count := sum(lost for qos, lost in losses.items() if qos.reliable or not is_made_up):
            self._listener.lose(count, "the network or a queue dropped them", WARN)
        self._work()

    def close(self) -> None:
        for qos in list(self._open):
            self._unsubscribe(qos)
        self._node.destroy_timer(self._resume)

    def _receive(self, qos: Qos, data: bytes) -> None:
        if not self._offers:  # this may be a new publisher's first
            self._follow_publishers()
        if qos not in self._open:
            return
        self._has_received = True
        waiting = compat.take(self._open[qos].subscription, _MOST_TAKEN)
        following = next(waiting, None)
        if not (following or self.backlog.messages or len(self._open) > 1):
            self._read(self._decode(data), 0)
            return
        # It is at least as old as the one that follows it.
        self._queue(qos, [(data, following[1]), following] if following else [(data, 0)])
        self._queue(qos, waiting)
        self._work()

    def _refill(self) -> None:
        for qos, each in self._open.items():
            self._queue(qos, compat.take(each.subscription, _MOST_TAKEN))

    def _queue(self, qos: Qos, messages: Iterable[tuple[bytes, int]]) -> None:
        """Each comes with when the middleware received it, or 0 if that is not known."""
        now, steady_now = time.time_ns(), time.monotonic_ns()
        for data, received in messages:
            self._has_received = True
            if len(self._open) == 1 or self._duplicates.is_new(data, qos):
                waited = now - received if 0 < received < now else 0
                self.backlog.add(data, steady_now - waited)

    def _work(self) -> None:
        if not self._resume.is_canceled():
            self._resume.cancel()  # or it would pile up events ahead of every other timer
        self.backlog.work(self._refill)
        if self.backlog.messages:
            self._resume.reset()

    def _decode(self, data: bytes) -> Any:
        """None if it cannot be."""
        try:
            return self._decoder(data)
        except (RuntimeError, ValueError):
            return None

    def _read(self, message: Any, waited: int) -> None:
        if message is None:
            self._listener.lose(1, f"they do not fit this workspace's {self._type_name}", WARN)
        else:
            self._listener.receive(message, self._hold_ups.waited(time.monotonic_ns(), waited))

    def _follow_publishers(self) -> None:
        had_none, self._offers = not self._offers, self._find_offers()
        self._has_received &= bool(self._offers)
        # A new latched subscription would fetch a message that has already been counted.
        may_latch = not self._has_received or any(qos.latched for qos in self._open)
        needed = _needed(self._offers, self._requested, may_latch)
        if not all(any(each.matches(offer) for each in needed) for offer in self._offers):
            problem = "has a publisher that offers less than the model's 'qos' asks for"
            self._listener.flag("qos", f"{self._resolved} {problem}")
        now = time.monotonic()
        for qos in needed:
            if qos not in self._open:
                self._subscribe(qos)
            self._open[qos].needed_at = now
        for qos in self._open.keys() - needed:
            # If the first publisher is reliable, the best-effort subscription goes at once.
            # Otherwise it could deliver part of a burst out of order.
            is_spare = had_none and Qos(True, False) in needed and not qos.reliable
            if is_spare or now - self._open[qos].needed_at > _LINGER:
                self._unsubscribe(qos)

    def _find_offers(self) -> set[Qos]:
        offers = set()
        for type_name, profile in compat.publishers(self._node, self._resolved):
            if type_name == self._type_name:
                offers.add(Qos.of(profile))
            else:
                problem = f"is published as {type_name}, not {self._type_name}"
                self._listener.flag("type", f"{self._resolved} {problem}")
        return offers

    def _subscribe(self, qos: Qos) -> None:
        receive, depth = partial(self._receive, qos), self._requested.get("depth", DEPTH)
        self._open[qos] = _OpenSubscription(
            subscribe(self._node, self._type, self._topic, receive, qos.profile(depth), raw=True)
        )

    def _unsubscribe(self, qos: Qos) -> None:
        closing = self._open.pop(qos)
        closing.lost.close()
        self._node.destroy_subscription(closing.subscription)
        self._duplicates.forget(older_than=0)


class _OpenSubscription:
    def __init__(self, subscription: Subscription) -> None:
        self.subscription, self.lost = subscription, compat.LostMessages(subscription)
        self.needed_at = time.monotonic()


class Backlog:
    """A queue for one topic. The middleware's own will not do: it has no bound in bytes, it does
    not count what it drops, and it does not say how long a message waited.

    `read(decode(data), waited)` gets each. One that has waited longer than `max_age` is dropped
    for those behind it. `lose(count, why, level)` hears of all drops. Times are nanoseconds.
    """

    def __init__(
        self,
        decode: Callable[[bytes], Any],
        read: Callable[[Any, int], None],
        lose: Callable[[int, str, int], None],
    ) -> None:
        self._decode, self._read, self._lose = decode, read, lose
        self.max_age: int | None = None
        self.messages: deque[tuple[bytes, int]] = deque()  # with when each came, on a steady clock
        self._decoded: deque[Any] = deque()  # the first few of those
        self._bytes = 0

    def add(self, data: bytes, came: int) -> None:
        self.messages.append((data, came))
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
            if self.max_age and waited > self.max_age and len(messages) > 1:
                self._drop("dropped its oldest messages to read fresh ones")
            else:
                if not self._decoded:
                    self._decode_run()
                self._read(self._pop(), waited)
            now = time.monotonic_ns()
            if not messages or now - refilled > _REFILL:
                refill()
                now = refilled = time.monotonic_ns()

    def _decode_run(self) -> None:
        """Decoding several and then reading them is a tenth quicker than doing each in turn."""
        size = 0
        for data, _ in self.messages:
            self._decoded.append(self._decode(data))
            if (size := size + len(data) + _OVERHEAD) > _RUN:
                return

    def _pop(self) -> Any:
        """Remove the oldest message, and give it if it has been decoded."""
        data, _ = self.messages.popleft()
        self._bytes -= len(data) + _OVERHEAD
        return self._decoded.popleft() if self._decoded else None

    def _drop(self, why: str) -> None:
        self._pop()
        self._lose(1, f"the node has fallen behind, and {why}", ERROR)


class Qos(NamedTuple):
    """The two policies that decide whether a subscription matches a publisher."""

    reliable: bool
    latched: bool

    @classmethod
    def of(cls, profile: Mapping[str, Any]) -> Qos:
        return cls(
            profile["reliability"] != ReliabilityPolicy.BEST_EFFORT,
            profile["durability"] == DurabilityPolicy.TRANSIENT_LOCAL,
        )

    def matches(self, publisher: Qos) -> bool:
        return self.reliable <= publisher.reliable and self.latched <= publisher.latched

    def profile(self, depth: int) -> QoSProfile:
        return QoSProfile(
            depth=depth,
            reliability=ReliabilityPolicy["RELIABLE" if self.reliable else "BEST_EFFORT"],
            durability=DurabilityPolicy["TRANSIENT_LOCAL" if self.latched else "VOLATILE"],
        )


def _needed(offers: Collection[Qos], requested: Mapping[str, Any], may_latch: bool) -> list[Qos]:
    """The subscriptions to have: one for each QoS that the publishers offer, reliable first.

    `requested` is a sensor's `qos`, which overrules the offers. With no publisher yet there is one
    of each reliability, so that no first message is missed.
    """
    needed = {
        Qos(
            requested.get("reliability", offer.reliable) in ("reliable", True),
            requested.get("durability", offer.latched and may_latch) in ("transient_local", True),
        )
        for offer in offers or [Qos(True, False), Qos(False, False)]
    }
    return sorted(needed, reverse=True)


class Duplicates:
    """A publisher may reach several subscriptions. Its message counts on the first to get it."""

    def __init__(self) -> None:
        # For each content, when it last came and how often each subscription has had it.
        self._seen: dict[int, tuple[float, Counter[Qos]]] = {}

    def is_new(self, data: bytes, subscription: Qos) -> bool:
        _, counts = self._seen.get(key := hash(data)) or (0.0, Counter())
        self._seen[key] = time.monotonic(), counts
        most = max(counts.values(), default=0)
        counts[subscription] += 1
        return counts[subscription] > most

    def forget(self, older_than: float = _SKEW) -> None:
        oldest = time.monotonic() - older_than
        self._seen = {key: seen for key, seen in self._seen.items() if seen[0] > oldest}
