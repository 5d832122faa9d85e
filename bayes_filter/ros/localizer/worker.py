"""Runs the localizer on a thread of its own, so that no whole-map update holds up `~/localized`."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

from bayes_filter.ros.common.executor import POLL, steady_timer

Finish = Callable[["Future[Any]"], None]


class _Job(NamedTuple):
    kind: str
    outcome: "Future[Any]"
    finish: Finish


class Worker:
    """Does one job at a time, in order. Each job's `finish` then runs on the node's thread."""

    def __init__(self, node: Any) -> None:
        self._thread = ThreadPoolExecutor(1, "localizer")
        self._jobs: deque[_Job] = deque()
        self._timer = steady_timer(node, POLL, self._finish)
        self._timer.cancel()
        self.skipped: Counter[str] = Counter()

    def add(self, kind: str, work: Callable[[], Any], finish: Finish, most: int = 1) -> None:
        """If `most` jobs of this kind are yet to start, the oldest of them makes way."""
        waiting = [
            job
            for job in self._jobs
            if job.kind == kind and not (job.outcome.running() or job.outcome.done())
        ]
        if len(waiting) >= most and waiting[0].outcome.cancel():
            self._jobs.remove(waiting[0])
            self.skipped[kind] += 1
        self._jobs.append(_Job(kind, self._thread.submit(work), finish))
        if self._timer.is_canceled():
            self._timer.reset()

    def cancel(self, kind: str) -> None:
        """Drop the jobs of this kind. One that is under way runs on, but comes to nothing."""
        for job in [job for job in self._jobs if job.kind == kind]:
            job.outcome.cancel()
            self._jobs.remove(job)

    def close(self) -> None:
        self._jobs.clear()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _finish(self) -> None:
        while self._jobs and self._jobs[0].outcome.done():
            job = self._jobs.popleft()
            job.finish(job.outcome)
        if not self._jobs:
            self._timer.cancel()
