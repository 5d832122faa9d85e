"""Do a service's slow work on another thread, so that no request holds up a decision."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from threading import Lock, Thread
from typing import Any

from bayes_filter.errors import DataError
from bayes_filter.ros.common.executor import POLL, steady_timer

MAX_ERRANDS = 8  # under way at once


@dataclass(frozen=True)
class Errand:
    """What a service's callback returns in place of its response."""

    work: Callable[[], Any]  # runs on another thread, so it must leave the node alone
    finish: Callable[["Future[Any]"], Any]  # runs on the node's, and gives the response


class Errands:
    def __init__(self, node: Any) -> None:
        self._under_way: list[tuple[Future[Any], Errand, Callable[[Any], None]]] = []
        self._timer = steady_timer(node, POLL, self._finish)
        self._timer.cancel()

    def allow(self, service: Any) -> None:
        """Let this service's callback return an `Errand`.

        A coroutine would be the usual way, but EventsExecutor cannot await one.
        """
        send = service.send_response

        def respond(response: Any, header: Any) -> None:
            if isinstance(response, Errand):
                self._start(response, lambda finished: send(finished, header))
            else:
                send(response, header)

        service.send_response = respond

    def _start(self, errand: Errand, send: Callable[[Any], None]) -> None:
        outcome: Future[Any] = Future()
        if len(self._under_way) >= MAX_ERRANDS:
            outcome.set_exception(DataError(f"busy with {MAX_ERRANDS} other requests; ask again"))
            send(errand.finish(outcome))
            return
        self._under_way.append((outcome, errand, send))
        Thread(target=_run, args=(errand.work, outcome), daemon=True).start()
        self._timer.reset()

    def _finish(self) -> None:
        for entry in [entry for entry in self._under_way if entry[0].done()]:
            self._under_way.remove(entry)
            outcome, errand, send = entry
            send(errand.finish(outcome))
        if not self._under_way:
            self._timer.cancel()


_ONE_AT_A_TIME = Lock()  # so that the filter has only one thread to share the interpreter with


def _run(work: Callable[[], Any], outcome: "Future[Any]") -> None:
    with _ONE_AT_A_TIME:
        # Each time that the filter's thread wants the interpreter back, it waits for the switch
        # interval, which is 5 ms by default. It also waits for each garbage collection, and
        # those are long while a large file loads.
        interval, collecting = sys.getswitchinterval(), gc.isenabled()
        sys.setswitchinterval(0.0002)
        gc.disable()
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)
        finally:
            sys.setswitchinterval(interval)
            if collecting:
                gc.enable()
