"""End a command on Ctrl-C or SIGTERM by an exception, so that no draft is left behind."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_AGAIN = 0.2  # seconds


@contextmanager
def interruptible() -> Iterator[None]:
    """Some libraries swallow any exception as they load, so it is raised until it gets out."""
    repeats: list[threading.Timer] = []

    def interrupt(number: int, _: object) -> None:
        if isinstance(sys.exc_info()[1], KeyboardInterrupt):  # it is on its way, and tidying up
            return
        repeats.append(threading.Timer(_AGAIN, signal.raise_signal, [number]))
        repeats[-1].start()
        raise KeyboardInterrupt

    # A shell has its background jobs ignore Ctrl-C.
    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    usual = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for repeat in repeats:
            repeat.cancel()
            repeat.join()
        for number, handler in usual.items():
            signal.signal(number, handler)
