"""How data spells a label, a number or "no reading"."""

from __future__ import annotations

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np

from bayes_filter.errors import BadReading, quote

_TRUTH = {"true": 1, "false": 0}
_ABSENT = {"na", "<na>", "n/a", "#n/a", "nan", "-nan", "none", "null", "-", "?"}
_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def text_of(value: object) -> str:
    """A value as a label is written."""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    return str(value)


def meaning(value: object) -> str | float:
    """What a value plainly means: `1`, `1.0`, `TRUE` and `true` all mean the same."""
    text = unicodedata.normalize("NFKC", text_of(value)).strip().casefold()
    if text in _TRUTH:
        return _TRUTH[text]
    if "_" not in text and len(text) < 300:
        if text.lstrip("+-").isdecimal():
            with suppress(ValueError):
                return int(text)
        with suppress(ValueError):
            return text if math.isnan(number := float(text.replace("−", "-"))) else number
    return text


def is_missing(value: Any) -> bool:
    """Whether there is no value at all: None, NaN, pandas' NA or NaT, or blank text."""
    if isinstance(value, str):
        return not value.strip()
    differs = value != value  # NaN and NaT differ from themselves, and NA answers with itself
    return value is None or differs is True or differs is np.True_ or str(differs) == "<NA>"


def is_absent(value: object) -> bool:
    """Whether a value is missing, or is one of the usual ways to write "no reading"."""
    return is_missing(value) or str(value).strip().casefold() in _ABSENT


def number_of(value: Any) -> float | None:
    """A reading as a number, or None if it is absent."""
    if isinstance(value, float | int):
        try:
            return float(value) if value == value else None
        except OverflowError:
            raise BadReading("the number is too large") from None
    if isinstance(value, np.number | np.bool_):
        return number_of(value.item())
    if is_absent(value):
        return None
    if isinstance(number := meaning(value), str):
        raise BadReading(f"{quote(value)} is not a number")
    return float(number)


def as_cell(label: str) -> str:
    """A label for a CSV file, with the apostrophe that stops a spreadsheet from running it."""
    return f"'{label}" if _FORMULA.match(label) and isinstance(meaning(label), str) else label


def from_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
