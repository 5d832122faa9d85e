"""Objects that refuse to change, and attributes that are worked out once and kept."""

import copy
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

if TYPE_CHECKING:
    from functools import cached_property as lazy
else:

    class lazy:
        """`cached_property` without the lock that all instances share before Python 3.12.

        With that lock, a long prediction on one thread would hold up the filter on another.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance: Any, owner: type) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self._name] = self._compute(instance)
            return value


__all__ = ["Frozen", "FrozenDict", "changed", "lazy", "read_only"]

Key = TypeVar("Key")
Value = TypeVar("Value")
Same = TypeVar("Same")


def read_only(table: Any) -> Any:
    """A view of a numpy array or a scipy matrix that cannot be written to."""
    if not isinstance(table, np.ndarray):
        view = copy.copy(table)
        view.data = read_only(table.data)
        return view
    view = table.view()
    view.setflags(write=False)
    return view


class Frozen:
    """Each attribute is set once, and arrays among them are read-only."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            self.__delattr__(name)
        super().__setattr__(name, read_only(value) if isinstance(value, np.ndarray) else value)

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"cannot change {name!r} of a {type(self).__name__}; make a new one")

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():  # pickle forgets that an array was read-only
            setattr(self, name, value)


def changed(original: Same, **attributes: object) -> Same:
    """A copy of a frozen object with these attributes, unchecked, and no cached properties."""
    owner: type = type(original)
    twin: Same = object.__new__(owner)
    state = twin.__dict__
    state.update(original.__dict__)
    for name in _cached_properties(owner) & state.keys():
        del state[name]
    for name, value in attributes.items():
        state[name] = read_only(value) if isinstance(value, np.ndarray) else value
    return twin


@cache
def _cached_properties(owner: type) -> set[str]:
    return {name for name in dir(owner) if isinstance(getattr(owner, name), lazy)}


class FrozenDict(dict[Key, Value]):
    """Unlike `types.MappingProxyType`, this can be pickled."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("cannot change a part of a model; make a new one with Model.replace")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)
