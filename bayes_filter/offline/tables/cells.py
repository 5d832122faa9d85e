"""Numbers as cells spell them: with decimal commas, thousands separators or a unit."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Mapping

from bayes_filter.errors import DataError, listing, quote

NUMBER_START = re.compile(r"\s*[-+−]?[.,]?\d")  # as a date, a time and `2.1 m` begin too

_SPACES = "[ '’\u00a0\u202f]"  # between thousands
_GROUPED = r"[-+−]?[1-9]\d{0,2}(?:%s\d{3})+"
_SPACED = re.compile(_GROUPED % _SPACES + r"(?:[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_PLAIN = {mark: re.compile(rf"-?[0-9]+(\{mark}[0-9]+)?([eE][-+]?[0-9]+)?") for mark in ".,"}
_WRITTEN_WITH = {
    mark: re.compile(
        rf"(?:[-+−]?\d*|{_GROUPED % re.escape(other)})(?:\{mark}\d+)?(?:[eE][-+]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_WITH_UNIT = re.compile(
    r"\s*(?!0x)([-+−]?[.,]?\d(?:[\d.,'’ \u00a0\u202f]*\d)?(?:[eE][-+]?\d+)?)(?![eE][-+]?\d)"
    r"\s*((?:[^\W\d_]|[°%℃℉])(?:[^\W\d_]|[°%/·*]|\^?-?[123](?!\d)){0,11})\s*"
)
_ONES = str.maketrans("23456789", "1" * 8)
_MANY = 10  # more distinct cells than this are measurements, and not names such as 1st and 2nd


class BadCell(DataError):
    def __init__(self, problem: str, cell: str) -> None:
        super().__init__(problem)
        self.cell = cell


def are_few(count: int, total: int) -> bool:
    """Whether so many odd rows or cells are accidents. More are how the file is written."""
    return count <= max(2, total / 5) and 2 * count < total


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit of a cell such as `2.1 m`. Any other cell has the unit ""."""
    return (found[1], found[2]) if (found := _WITH_UNIT.fullmatch(cell)) else (cell, "")


def find_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the cells that leave no doubt all agree. They may have units."""
    forms = {cell.translate(_ONES) for cell in cells}  # which are far fewer
    shown = {marks[0] for form in forms if len(marks := _marks(split_unit(form)[0].strip())) == 1}
    return shown.pop() if len(shown) == 1 else None


def respell(
    counts: Mapping[str, int], mark: str | None, literal: Container[str], *, certain: bool
) -> list[str]:
    """A column's distinct cells, with each number as Python writes it, unless it is `literal`.

    `counts` has each cell's rows. `mark` is the file's decimal mark if that is known, and `certain`
    if the user gave it. The odd cell in another unit stays as it is, to be set aside.
    """
    numbers = [cell for cell in filter(NUMBER_START.match, counts) if cell not in literal]
    mark = mark or find_mark(numbers)
    is_plain = _PLAIN[mark or "."].fullmatch
    respelled = {cell: cell.replace(",", ".") for cell in filter(is_plain, numbers)}
    others = {cell: split_unit(cell) for cell in numbers if cell not in respelled}
    unit = _column_unit(others, counts, sum(map(counts.__getitem__, respelled)))
    for cell, (number, own_unit) in others.items():
        if own_unit in ("", unit):
            respelled[cell] = _respell_number(number, mark, cell, certain=certain)
    return [respelled.get(cell, cell) for cell in counts]


def _column_unit(
    parts: Mapping[str, tuple[str, str]], counts: Mapping[str, int], plain: int
) -> str:
    """The unit of most of a column's numbers, or "". `plain` counts those not in `parts`."""
    units: Counter[str] = Counter()
    for cell, (_, unit) in parts.items():
        units[unit] += counts[cell]
    bare = plain + units.pop("", 0)
    if not units or units.total() < bare:
        return ""
    (unit, most), *others = units.most_common()
    if are_few(units.total() - most, units.total()):
        return unit
    if len(others) < 3 and (len(counts) > _MANY or any(re.search("[.,]", cell) for cell in parts)):
        problem = f"the numbers are in different units ({listing(map(quote, units))})"
        odd = next(cell for cell, (_, own) in parts.items() if own == others[0][0])
        raise BadCell(f"{problem}; convert them to one", odd)
    return ""


def _respell_number(number: str, mark: str | None, cell: str, *, certain: bool) -> str:
    """`cell` is the number with its unit. What is no number after all comes back as it is."""
    text = number.strip()
    if _SPACED.fullmatch(text):
        return re.sub(_SPACES, "", text).replace(",", ".")
    if not (marks := _marks(text)):
        return number
    if len(marks) == 1:
        mark = marks[0]
    elif (doubt := _AMBIGUOUS.fullmatch(text)) and not certain and doubt[1] != (mark or "."):
        problem = "could be a decimal or a thousand; say which with --decimal , or --decimal ."
        raise BadCell(f"{text!r} {problem}", cell)
    return text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", "")


def _marks(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number."""
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]
