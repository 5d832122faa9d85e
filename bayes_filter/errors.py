"""What can go wrong, in the user's terms."""

import reprlib
from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice
from typing import TypeVar

_Error = TypeVar("_Error", bound="BayesFilterError")


class BayesFilterError(ValueError):
    """Bad input. The message names the cause, after its `place` in a file if that is known."""

    place = ""

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}" if self.place else self.cause

    @property
    def cause(self) -> str:
        return super().__str__()

    def at(self: _Error, place: str) -> _Error:
        self.place = place
        return self


class ModelError(BayesFilterError):
    """A model that cannot be used. `path` leads to the part at fault, as the file nests it."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


class DataError(BayesFilterError):
    """A table, bag or request that cannot be used."""


class BadReading(BayesFilterError):
    """One reading that its sensor cannot use."""


class LimitError(BayesFilterError):
    """Input beyond a stated limit."""


class SetAsideWarning(UserWarning):
    """Some readings were left out. The others still count."""


def within(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise LimitError(f"{amount:,} {what} is over the limit of {limit:,}")


_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60


def quote(value: object) -> str:
    """A value for a message, cut short if it is long."""
    return _SHORT.repr(value)


def listing(names: Iterable[object], most: int = 30) -> str:
    shown = [str(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", …" if len(shown) > most else "")


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that a name is not one of those known, and what was probably meant."""
    choices = list(islice(known, 1000))
    close = get_close_matches(str(name)[:100], choices, n=1)
    hint = f"did you mean {close[0]!r}? " if close else ""
    return f"unknown {what} {quote(name)}; {hint}choose from: {listing(choices) or '(none)'}"
