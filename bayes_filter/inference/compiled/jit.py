"""How the loops are compiled: once, into a cache, and saying so."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])
Unrolled = tuple[int, ...]

_OPTIONS = {"nogil": True, "error_model": "numpy"}
_MOST_UNROLLED = 8


def loop(function: Function, fastmath: Any = False) -> Function:
    """Compile on first use. The cache is beside the source or, if that is read-only, the user's."""
    options = _OPTIONS | {"fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)  # type: ignore[no-any-return]
    except RuntimeError:  # there is nowhere to write, so each process compiles
        return numba.njit(**options)(function)  # type: ignore[no-any-return]


def reordering_loop(function: Function) -> Function:
    """One whose sums may go in any order. Infinities keep their meaning, so no flag drops them."""
    return loop(function, {"reassoc", "contract", "nsz"})


def part(function: Function) -> Function:
    """A piece of a loop. Keep it in that loop's file, which is all that the cache watches."""
    return numba.njit(inline="always")(function)  # type: ignore[no-any-return]


def unrolled(states: int) -> Unrolled:
    """A tuple with an item per state, or none if there are many.

    A tuple's length is part of its type. So a loop that takes its number of states from one
    is compiled for just that number, which is several times faster if the number is small.
    """
    return (0,) * states if states <= _MOST_UNROLLED else ()


class _Announcer(event.Listener):  # type: ignore[misc]
    said = False

    def on_start(self, compiling: Any) -> None:
        if not self.said and compiling.data["dispatcher"].__module__.startswith(__package__):
            self.said = True
            logging.getLogger("bayes_filter").warning(
                "Compiling the loops for this kind of model. That takes a few seconds, once."
            )

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
