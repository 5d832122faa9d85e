"""Whether to use the compiled loops: numba has to be there, and takes half a second to load."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from bayes_filter import optional_dependencies

# Work is counted in steps of a small model, which take some 20 µs each without numba.
_SMALL_WORK = 10_000
_LARGE_WORK = 40_000
_allowance = 0  # how much more may be done without loading numba
_done_without = 0


@contextmanager
def sparing_small_work() -> Iterator[None]:
    """For a command that runs once and ends: load numba only if the work adds up.

    Elsewhere the compiled loops are always used, so that a call's last digits never depend
    on the calls before it.
    """
    global _allowance
    _allowance = _SMALL_WORK
    try:
        yield
    finally:
        _allowance = 0


def use_compiled(steps: int = 0, entries: int = 0) -> bool:
    """For this many steps of a transition that has this many entries."""
    global _allowance, _done_without
    work = steps + steps * entries // 2000
    if _allowance > 0 and (_allowance := _allowance - work) > 0:
        return False
    if not _has_numba() and (_done_without := _done_without + work) > _LARGE_WORK:
        _suggest_numba()
    return _has_numba()


@cache
def _has_numba() -> bool:
    try:
        import numba  # noqa: F401
    except ImportError:
        return False
    return True


@cache
def _suggest_numba() -> None:
    message = optional_dependencies.needs(
        "numba", "running long sequences hundreds of times faster"
    )
    logging.getLogger("bayes_filter").warning(message)
