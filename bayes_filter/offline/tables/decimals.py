"""Numbers with decimal commas, thousands separators or units."""

import re
from collections.abc import Iterable

from bayes_filter.errors import DataError

_GROUPED = r"[-+−]?[1-9]\d{0,2}(?:%s\d{3})+"
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}([.,])\d{3}")
_SPACED = re.compile(_GROUPED % "[ '’\u00a0\u202f]" + r"(?:[.,]\d+)?")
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


def split_unit(cell: str) -> tuple[str, str]:
    """The number and the unit of a cell such as `2.1 m`. Any other cell has the unit ""."""
    return (found[1], found[2]) if (found := _WITH_UNIT.fullmatch(cell)) else (cell, "")


def _marks(cell: str) -> list[str]:
    """The decimal marks under which a cell is a number."""
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell)]


def find_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if the cells that leave no doubt all agree. They may have units."""
    forms = {cell.translate(_ONES) for cell in cells}  # which are far fewer
    shown = {marks[0] for form in forms if len(marks := _marks(split_unit(form)[0].strip())) == 1}
    return shown.pop() if len(shown) == 1 else None


def respell(cell: str, mark: str | None, *, certain: bool) -> str:
    """A number as Python writes it. Anything else comes back as it is."""
    text = cell.strip()
    if _SPACED.fullmatch(text):
        return re.sub("[ '’\u00a0\u202f]", "", text).replace(",", ".")
    if not (marks := _marks(text)):
        return cell
    if len(marks) == 1:
        mark = marks[0]
    elif (doubt := _AMBIGUOUS.fullmatch(text)) and not certain and doubt[1] != (mark or "."):
        raise DataError(
            f"{text!r} could be a decimal or a thousand; say which with --decimal , or --decimal ."
        )
    return text.replace(".", "").replace(",", ".") if mark == "," else text.replace(",", "")
