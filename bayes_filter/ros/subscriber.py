"""Hear one topic, whatever its publishers' QoS, and know how long each message waited."""

import time
from functools import partial
from typing import Any, Protocol

from bayes_filter.ros import private
from bayes_filter.ros.backlog import Backlog
from bayes_filter.ros.messages import decoder, message_class
from bayes_filter.ros.quality import DEPTH, Duplicates, Quality, wanted
from bayes_filter.ros.timers import LOOK, steady_timer
from bayes_filter.tracking.faults import WARN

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
        self.take, self.losses = private.taker(subscription), private.Losses(subscription)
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
        for type_name, profile in private.publishers(self._node, self._resolved):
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
