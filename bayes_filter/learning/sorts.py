"""What sort of thing a column's values are: categories, measurements or text."""

from collections.abc import Iterable

import numpy as np

from bayes_filter.arrays import Array, Floats
from bayes_filter.labels import is_absent, meaning, text_of
from bayes_filter.sensors import factorise, tokenise

MAX_CODES = 10  # a number with more values than this is a measurement
_REPEATS = 3  # on average, a code or a category comes up at least this often
_ENOUGH = 20_000  # different values; of a column with more, a sample is judged


def sort_of(values: Array) -> str:
    """One of categorical, number and text."""
    if values.dtype == float:
        return "categorical" if _are_codes(values) else "number"
    distinct, index = factorise(values)
    if len(distinct) > _ENOUGH:
        return sort_of(values[:: len(values) // _ENOUGH + 1])
    meant = numbers_in(distinct)
    is_word = np.isnan(meant) & [not is_absent(value) for value in distinct]
    numbers = meant[index][~np.isnan(meant)[index]]
    if all(isinstance(value, bool | np.bool_) for value in distinct):
        return "categorical"
    # Words are faults, such as "ovf", if they are rare or if the numbers beside them vary more.
    rare = len(numbers) >= 4 * is_word[index].sum()
    if len(numbers) and (rare or len(np.unique(numbers)) > max(MAX_CODES, is_word.sum())):
        return sort_of(numbers)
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
