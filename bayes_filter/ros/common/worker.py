"""A thread for a node's slow work, so that none of it holds up a decision."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from queue import SimpleQueue
from threading import Thread
from typing import Any, NamedTuple

from rclpy.node import Node

from bayes_filter.ros.common.entities import steady_timer

# Seconds between checks on the thread. A guard condition would be prompter, but EventsExecutor
# has none.
_CHECK_PERIOD = 0.005


class _Job(NamedTuple):
    kind: str
    work: Callable[[], Any]
    finish: Callable[[Future[Any]], object]
    outcome: Future[Any]


class Worker:
    """Does one job at a time, in order."""

    def __init__(self, node: Node) -> None:
        self.skipped: Counter[str] = Counter()  # for each kind, the jobs that made way
        self._jobs: deque[_Job] = deque()  # those that are yet to finish
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()
        self._timer = steady_timer(node, _CHECK_PERIOD, self._finish)
        self._timer.cancel()
        # A daemon, unlike a ThreadPoolExecutor's, so that no long job keeps the process alive.
        Thread(target=_serve, args=(self._queue,), daemon=True).start()

    @property
    def unfinished(self) -> int:
        return len(self._jobs)

    def add(
        self,
        kind: str,
        work: Callable[[], Any],
        finish: Callable[[Future[Any]], object],
        most: int = 1,
    ) -> None:
        """`work` runs on the worker's thread, so it must leave the node alone. `finish` then gets
        its outcome, on the node's thread.

        If `most` jobs of this kind are yet to start, the oldest of them makes way.
        """
        waiting = [
            job
            for job in self._jobs
            if job.kind == kind and not (job.outcome.running() or job.outcome.done())
        ]
        if len(waiting) >= most and waiting[0].outcome.cancel():
            self._jobs.remove(waiting[0])
            self.skipped[kind] += 1
        self._jobs.append(job := _Job(kind, work, finish, Future()))
        self._queue.put(job)
        if self._timer.is_canceled():
            self._timer.reset()

    def cancel(self, kind: str) -> None:
        """Drop the jobs of this kind. One that is under way runs on, but comes to nothing."""
        for job in [job for job in self._jobs if job.kind == kind]:
            job.outcome.cancel()
            self._jobs.remove(job)

    def close(self) -> None:
        while self._jobs:
            self._jobs.pop().outcome.cancel()
        self._queue.put(None)

    def _finish(self) -> None:
        while self._jobs and self._jobs[0].outcome.done():
            job = self._jobs.popleft()
            job.finish(job.outcome)
        if not self._jobs:
            self._timer.cancel()


def _serve(queue: SimpleQueue[_Job | None]) -> None:
    while job := queue.get():
        if job.outcome.set_running_or_notify_cancel():
            try:
                job.outcome.set_result(job.work())
            except Exception as error:
                job.outcome.set_exception(error)
        del job  # or its result, which may be large, would be kept until the next job comes
