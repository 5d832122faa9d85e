"""How the loops are compiled: once, into a cache, and saying so."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import cgutils, event
from numba.core.caching import FunctionCache
from numba.extending import intrinsic, overload

from bayes_filter.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])
Unrolled = tuple[int, ...]

_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
# A part's sums may go in any order. Infinities carry meaning, so no flag drops them.
_PART = _OPTIONS | {"fastmath": {"contract", "reassoc", "nsz"}, "forceinline": True, "_nrt": False}
_MOST_UNROLLED, _MOST_IN_REGISTERS = 8, 4  # states


class _DispensableCache(FunctionCache):  # type: ignore[misc]
    """numba's own lets a damaged file or a full disk fail the call, though it only saves time."""

    def load_overload(self, *key: object) -> object:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: object) -> None:
        with suppress(Exception):  # it reads the index before it writes
            super().save_overload(*entry)


def loop(function: Function) -> Function:
    """Compile on first use. The cache is beside the source or, if that is read-only, the user's."""
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # there is nowhere to write, so each process compiles
        dispatcher._cache = _DispensableCache(function)
    return dispatcher  # type: ignore[no-any-return]


def part(function: Function) -> Function:
    """A piece of a loop. Keep it in that loop's file, which is all that the cache watches."""
    return numba.njit(**_PART)(function)  # type: ignore[no-any-return]


def unrolled(states: int) -> Unrolled:
    """A tuple with an item per state, or none if there are many.

    A tuple's length is part of its type. So a loop that takes its number of states from one
    is compiled for just that number, which is several times faster if the number is small.
    """
    return (0,) * states if states <= _MOST_UNROLLED else ()


def scratch(few: Unrolled, states: int) -> Floats:
    """A number per state, for a loop's own use. A very few go on the stack, so into registers."""
    return np.empty(states)


@overload(scratch, inline="always", strict=False)  # type: ignore[untyped-decorator]
def _scratch(few: Any, states: Any) -> Any:
    if not 0 < len(few) <= _MOST_IN_REGISTERS:
        return scratch
    return lambda few, states: numba.carray(_on_the_stack(few), states)


@intrinsic  # type: ignore[untyped-decorator]
def _on_the_stack(_: Any, few: Any) -> Any:
    def allocate(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(numba.float64), len(few))

    return numba.types.CPointer(numba.float64)(few), allocate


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
