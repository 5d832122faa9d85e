"""The messages of one topic that the node has yet to read."""

import time
from collections import deque
from collections.abc import Callable

from bayes_filter.tracking.faults import ERROR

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
