"""Why each decision changed, in the log and in diagnostics."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable

from bayes_filter.model.channels import SECOND
from bayes_filter.model.decisions import Change
from bayes_filter.online.health import OK, Status

# Each decision has a token bucket, so that one which flickers hides no other.
BURST = 20  # lines
RATE = 1.0  # lines a second, once those are used up


class DecisionLog:
    """Only `poll` and `flush` write, so that a slow log never comes before a decision."""

    def __init__(
        self, log: Callable[[str], None], uptime: Callable[[], float] = time.monotonic
    ) -> None:
        self._log, self._uptime = log, uptime
        self._records: dict[str, _Record] = {}
        self._lines: list[str] = []  # that are yet to be written

    def note(self, change: Change) -> None:
        """One with the same answer and reason as the last is no change, and is ignored."""
        if not (record := self._records.get(change.decision)):
            record = self._records[change.decision] = _Record(change, self._uptime())
        elif (change.answer, change.reason) != (record.last.answer, record.last.reason):
            record.changes += change.answer != record.last.answer
            record.last = change
            record.unlogged += 1
        if record.unlogged and record.take_token(self._uptime()):
            self._lines.append(record.take_line())

    def poll(self) -> None:
        """Write what the rate limit allows. In the end, that includes each present answer."""
        self._write(lambda record: record.take_token(self._uptime()))

    def flush(self) -> None:
        """Write each present answer that is still held back, as no poll will follow."""
        self._write(lambda _: True)

    def report(self, decisions: Iterable[str]) -> list[Status]:
        return [self._records[name].status() for name in decisions if name in self._records]

    def _write(self, is_allowed: Callable[[_Record], bool]) -> None:
        lines, self._lines = self._lines, []
        records = self._records.values()
        lines += [each.take_line() for each in records if each.unlogged and is_allowed(each)]
        for line in lines:
            self._log(line)


class _Record:
    def __init__(self, first: Change, uptime: float) -> None:
        self.last, self.changes = first, 0
        self.unlogged = 1  # the changes since the last line, of which `last` is the newest
        self._tokens, self._filled_at = float(BURST), uptime

    def take_token(self, uptime: float) -> bool:
        self._tokens = min(BURST, self._tokens + (uptime - self._filled_at) * RATE)
        self._filled_at = uptime
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    def take_line(self) -> str:
        line = self.last.decision + " is {answer} at {since}: {reason}".format_map(self._values())
        left_out, self.unlogged = self.unlogged - 1, 0
        return f"{line} (earlier changes not logged: {left_out:,})" if left_out else line

    def status(self) -> Status:
        values = self._values()
        message = f"{values['answer']}: {values['reason']}"
        return Status(f"decisions/{self.last.decision}", OK, message, values)

    def _values(self) -> dict[str, str]:
        return {
            "answer": str(self.last.answer).lower(),
            "reason": self.last.reason,
            "since": f"{self.last.time / SECOND:.3f}",
            "changes": str(self.changes),
        }
