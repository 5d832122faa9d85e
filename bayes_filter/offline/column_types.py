"""What type a column's values are, and which columns would only mislead a fit."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import filterfalse, islice

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import quote
from bayes_filter.names import is_absent, meaning, text_of
from bayes_filter.offline.tables import time_columns
from bayes_filter.offline.tables.cells import split_unit
from bayes_filter.sensors import factorise, tokenise

MAX_CODES = 10  # a number with more values than this is a measurement
_REPEATS = 3  # on average, a code or a category comes up at least this often
_ENOUGH = 20_000  # different values; of a column with more, a sample is judged


def column_type(values: Array) -> str:
    """One of categorical, number and text."""
    if values.dtype == float:
        return "categorical" if _are_codes(values) else "number"
    distinct, index = factorise(values)
    if len(distinct) > _ENOUGH:
        return column_type(values[:: len(values) // _ENOUGH + 1])
    meant = numbers_in(distinct)
    is_word = np.isnan(meant) & [not is_absent(value) for value in distinct]
    numbers = meant[index][~np.isnan(meant)[index]]
    if all(isinstance(value, bool | np.bool_) for value in distinct):
        return "categorical"
    # Words are faults, such as "ovf", if they are rare or if the numbers beside them vary more.
    rare = len(numbers) >= 4 * is_word[index].sum()
    if len(numbers) and (rare or len(np.unique(numbers)) > max(MAX_CODES, is_word.sum())):
        return column_type(numbers)
    words = np.mean([len(tokenise(text_of(value))) for value in distinct[:1000]])
    varied = len(distinct) > 50 or len(values) < _REPEATS * len(distinct)
    return "text" if words > 3 or (words > 1.4 and varied) else "categorical"


def numbers_in(values: Iterable[object]) -> Floats:
    """The number that each value means, or NaN for a word."""
    meant = (value if isinstance(value, float) else meaning(value) for value in values)
    return np.array([np.nan if isinstance(each, str) else each for each in meant], float)


def few_values(values: Floats) -> Floats | None:
    """The values that a number takes, if they are few and come up again and again."""
    distinct: Floats = np.unique(values)
    return distinct if len(distinct) <= min(MAX_CODES, len(values) / _REPEATS) else None


def _are_codes(values: Floats) -> bool:
    """Few whole numbers, with no wide gaps between them."""
    if (few := few_values(values)) is None or len(few) < 2 or not np.isfinite(few).all():
        return False
    return bool((few == few.round()).all() and few[-1] < few[0] + 2 * len(few))


# A clock or a counter tells a recording's labels apart perfectly, and says nothing about the next.


_ENOUGH_ROWS = 10  # for it to mean something that they all differ, or all rise
_MANY_RISES = 50  # with hardly a fall, whatever the name and however uneven
_DATE = r"\d{1,4}[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d{1,4}|([a-z]{3,9},? ){1,2} ?\d\d?,? \d{2,4}"
_TIME = re.compile(rf"({_DATE})([ T_,:].*)?|\d+:\d\d([:.,]\d+)*( ?[ap]m|z)?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?")
# These match a header's words, without any unit of time.
_IDENTIFIER = re.compile(r"(.* )?(id|index|stamp|timestamp|seq)|unnamed \d+")
_COUNTER = re.compile(
    r"[int]?|no|nr|(.* )?(row|step|frame|sample|time|elapsed|uptime|count|tick|seq|epoch|clock"
    r"|cycle|iter|packet|day|week|month|year|id$|idx|index).*"
)


def why_ignored(
    name: str, values: Array, *, alone: bool = False, sequences: Ints | None = None
) -> str | None:
    """Why a column should not be a sensor, if there is a reason. Values are in the rows' order.

    A column that is `alone` beside the label is plainly meant, unless its name gives it away.
    `sequences` has each value's, by number. A clock may start again with each.
    """
    distinct, index = (np.unique(values), None) if values.dtype == float else factorise(values)
    if all(map(is_absent, distinct)):
        return "it is empty"
    words = time_columns.split_name(name)[0]
    if index is not None:
        present = list(islice(filterfalse(is_absent, distinct), 1000))
        if 2 * sum(bool(_TIME.fullmatch(str(each).strip())) for each in present) > len(present):
            return "it holds dates or times"
        if (type_name := column_type(values)) != "number":
            return _why_not_names(words, present, len(distinct) == len(values), type_name)
        values = numbers_in(distinct)[index]
    finite = values[is_finite := abs(values) < 1e300]
    steps = np.diff(finite)
    if sequences is not None:
        steps = steps[np.diff(sequences[is_finite]) == 0]
    if _is_named_clock(name, steps) or (not alone and _runs_like_a_clock(finite)):
        return "it looks like a clock or a counter"
    if len(distinct) == len(values) >= _ENOUGH_ROWS and _IDENTIFIER.fullmatch(words):
        return "it looks like an identifier"
    return None


def _why_not_names(
    words: str, present: list[object], all_differ: bool, type_name: str
) -> str | None:
    with_units = sum(bool(split_unit(str(each))[1]) for each in present)
    if with_units > max(MAX_CODES, len(present) / 2):
        return "it holds numbers with units; strip those, in one unit"
    forms = Counter(_NUMBER.sub("0", str(each)) for each in present)
    if type_name == "text" and forms.most_common(1)[0][1] > max(MAX_CODES, 0.9 * len(present)):
        return f"it holds numbers within text, such as {quote(str(present[0]))}; strip the text"
    identifies = type_name == "categorical" or _IDENTIFIER.fullmatch(words)
    if all_differ and len(present) >= _ENOUGH_ROWS and identifies:
        return "every row has another name in it"
    return None


def _is_named_clock(name: str, steps: Floats) -> bool:
    """`steps` are the differences from each value to the next."""
    words, unit = time_columns.split_name(name)
    up, falls = steps[steps > 0], int((steps < 0).sum())
    mostly_rises = falls <= len(up) / 3
    if time_columns.surely_names_time(name) and (mostly_rises or unit == "ns"):
        return True
    if len(steps) + 1 < _ENOUGH_ROWS:
        return False
    if not words and unit:  # a part of a time, such as `hour` or `nanosec`, which wraps round
        return mostly_rises or unit == "ns"
    return bool(_COUNTER.fullmatch(words)) and 0 < len(up) >= 8 * falls


def _runs_like_a_clock(values: Floats) -> bool:
    """Whether it moves by the same amount each time, or never comes down."""
    steps = np.diff(values)
    moves, rises = steps[steps != 0], int((steps > 0).sum())
    if len(np.unique(values[:100_000])) < _ENOUGH_ROWS:  # codes, such as the phases of a cycle
        return False
    usual = np.median(moves)
    even = np.mean(abs(moves - usual) <= abs(usual) / 20) >= 0.85
    # A battery falls evenly too, but only a countdown does so in whole numbers on every row.
    counts = usual > 0 or (usual == -1 and len(moves) > 0.9 * len(steps))
    return bool(even and counts) or rises >= max(_MANY_RISES, 50 * (len(moves) - rises))
