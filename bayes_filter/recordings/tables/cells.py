"""A column's cells -> numbers, where they are written with a unit or a decimal comma."""

import re
from collections import Counter
from collections.abc import Container
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from bayes_filter.errors import DataError, listing, quote
from bayes_filter.labels import is_absent, meaning
from bayes_filter.recordings.tables import decimals
from bayes_filter.recordings.tables.layout import NUMBER_START
from bayes_filter.recordings.tables.stray_rows import are_few

_MANY = 10  # more distinct cells than this are measurements, and not names such as 1st and 2nd
_SURELY_MEASURED = 100  # distinct cells; fewer may be names such as 01, and are quick to respell
_PLAIN = {mark: re.compile(rf"-?[0-9]+(\{mark}[0-9]+)?([eE][-+]?[0-9]+)?") for mark in ".,"}


class BadCell(DataError):
    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


def plain_numbers(column: Any, mark: str | None) -> Any:
    """The column with its numbers as floats, if they are many and plainly written; or else None.

    One word, such as `NA` or `ovf`, makes pandas read a whole column as text. This is the quick
    way back. The odd word stays as it is, unless it means "no reading".
    """
    if column.dtype.kind in "biuf":
        return column
    codes, distinct = pd.factorize(column)
    if len(distinct) < _SURELY_MEASURED:
        return None
    cells = [*map(str, distinct.tolist()), ""]  # An empty cell has the code -1, so comes last.
    is_plain = _PLAIN[mark or "."].fullmatch
    numbers = np.array([float(c.replace(",", ".")) if is_plain(c) else np.nan for c in cells])
    is_word = np.isnan(numbers)
    is_word[is_word] = [not is_absent(cell) for cell in compress(cells, is_word)]
    count, words = is_word[codes].sum(), list(compress(cells, is_word))
    if not are_few(count, count + np.isfinite(numbers)[codes].sum()):
        return None
    if any(NUMBER_START.match(word) or not isinstance(meaning(word), str) for word in words):
        return None
    if words:
        numbers = numbers.astype(object)
        numbers[is_word] = words
    return pd.Series(numbers[codes], column.index)


def respelled(column: Any, mark: str | None, literal: Container[str], *, certain: bool) -> Any:
    """The column with its numbers as Python writes them, except for `literal` cells.

    `mark` is the file's decimal mark if that is known, and `certain` if the user gave it.
    """
    if column.dtype.kind in "biuf":
        return column
    places, distinct = pd.factorize(column)
    written, codes = list(map(str, distinct.tolist())), pd.Series(places, column.index)
    if not any(map(NUMBER_START.match, written)):
        return pd.Series(pd.Categorical.from_codes(places, written), column.index)
    cells = _without_unit(written, codes, literal)
    mark = mark or decimals.find_mark(cells)
    for code, cell in enumerate(cells):
        try:
            kept = written[code] in literal
            cells[code] = written[code] if kept else decimals.respell(cell, mark, certain=certain)
        except DataError as error:
            raise BadCell(str(error), (codes == code).idxmax()) from None
    new_codes, distinct = pd.factorize(np.array(cells, object))
    new_codes = np.append(new_codes, -1)[codes]
    return pd.Series(pd.Categorical.from_codes(new_codes, distinct), column.index)


def as_floats(column: Any) -> Any:
    """A respelled column as floats, if every cell is a number or absent; otherwise as it is.

    True and false stay that, as they do in a column that has no gaps.
    """
    if not hasattr(column, "cat"):
        return column
    cells = column.cat.categories.tolist()
    if all(cell.strip().casefold() in ("true", "false") or is_absent(cell) for cell in cells):
        truths = [-1 if is_absent(cell) else meaning(cell) for cell in cells]
        codes = np.array([*truths, -1])[column.cat.codes]
        return pd.Series(pd.Categorical.from_codes(codes, [False, True]), column.index)
    meant = []
    for cell in cells:
        meant.append(np.nan if is_absent(cell) else meaning(cell))
        if isinstance(meant[-1], str):
            return column
    return pd.Series(np.array([*meant, np.nan], float)[column.cat.codes], column.index)


def _without_unit(cells: list[str], codes: Any, literal: Container[str]) -> list[str]:
    """Strip the column's unit. The odd cell in another unit stays, to be set aside."""
    parts = [decimals.split_unit(cell) for cell in cells]
    uses = np.bincount(codes[codes >= 0], minlength=len(cells)).tolist()
    counts: Counter[str] = Counter()
    for cell, (_, unit), count in zip(cells, parts, uses, strict=True):
        if NUMBER_START.match(cell) and cell not in literal:
            counts[unit] += count
    bare = counts.pop("", 0)
    if not counts or counts.total() < bare:
        return list(cells)
    (unit, most), *others = counts.most_common()
    if are_few(counts.total() - most, counts.total()):
        return [n if own == unit else cell for cell, (n, own) in zip(cells, parts, strict=True)]
    if len(others) < 3 and (len(cells) > _MANY or any(re.search("[.,]", n) for n, _ in parts)):
        code = [own for _, own in parts].index(others[0][0])
        problem = f"the numbers are in different units ({listing(map(quote, counts))})"
        raise BadCell(f"{problem}; convert them to one", (codes == code).idxmax())
    return list(cells)
