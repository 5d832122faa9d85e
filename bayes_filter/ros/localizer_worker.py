"""Runs the localizer on another thread, so that no whole-map update holds up `~/localized`."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, NamedTuple

from bayes_filter.ros.errands import Errand, Errands


class _Job(NamedTuple):
    kind: str
    work: Callable[[], Any]
    finish: Callable[["Future[Any]"], None]


class Worker:
    """Does one job at a time, in order. Each job's `finish` runs on the node's own thread."""

    def __init__(self, node: Any) -> None:
        self._errands = Errands(node)
        self._jobs: deque[_Job] = deque()
        self._running: _Job | None = None
        self.skipped: Counter[str] = Counter()

    def add(
        self,
        kind: str,
        work: Callable[[], Any],
        finish: Callable[["Future[Any]"], None],
        most: int = 1,
    ) -> None:
        """If `most` jobs of this kind are waiting already, the oldest makes way."""
        alike = [job for job in self._jobs if job.kind == kind]
        if len(alike) >= most:
            self._jobs.remove(alike[0])
            self.skipped[kind] += 1
        self._jobs.append(_Job(kind, work, finish))
        self._start_next()

    def cancel(self, kind: str) -> None:
        """Drop the jobs of this kind. One that is under way runs on, but comes to nothing."""
        self._jobs = deque(job for job in self._jobs if job.kind != kind)
        if self._running and self._running.kind == kind:
            self._running = self._running._replace(finish=lambda _: None)

    def _start_next(self) -> None:
        if self._jobs and not self._running:
            self._running = self._jobs.popleft()
            self._errands.start(Errand(self._running.work, self._finish))

    def _finish(self, outcome: "Future[Any]") -> None:
        assert self._running
        finish, self._running = self._running.finish, None
        finish(outcome)
        self._start_next()
