"""Load the compiled sweeps once they are worth the half second that it takes."""

import logging
from functools import cache
from typing import Any

from bayes_filter import desk

# Work is counted in steps of a plain sweep of a small model, each some tens of microseconds.
_ONE_OFF = 10_000  # a process's first sweep may be its only one, as in a short `replay`
_SMALL = 1_000  # in all, for a process that keeps coming back
_LARGE = 100_000
_work_done = 0


def compiled_for(steps: int, entries: int) -> Any:
    """The package `compiled`, or None if this work is to be done without it."""
    global _work_done
    allowance = _SMALL if _work_done else _ONE_OFF
    _work_done += 50 + steps + steps * entries // 2000
    if _work_done <= allowance:
        return None
    compiled = _load()
    if compiled is None and _work_done > _LARGE:
        _suggest_numba()
    return compiled


@cache
def _load() -> Any:
    try:
        import numba  # noqa: F401
    except ImportError:
        return None
    from bayes_filter.inference import compiled

    return compiled


@cache
def _suggest_numba() -> None:
    message = desk.needs("numba", "running long sequences hundreds of times faster")
    logging.getLogger("bayes_filter").warning(message)
