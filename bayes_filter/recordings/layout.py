"""Where a table's header is, and what separates its cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from bayes_filter.labels import from_cell

SEPARATORS = ",;\t| "
_MAX_TITLE = 50  # rows above the header


@dataclass(frozen=True)
class Layout:
    separator: str
    line: int  # the header's last, counting from 1
    names: list[str]
    rows: list[list[str]]  # the first few
    row_names: bool  # each row begins with a cell that the header does not name, as R writes it
    fit: tuple[int, float, int]  # how well this reading of the file holds up


def simplify(name: str) -> str:
    """A header without what people vary: case, spaces, and what joins its words."""
    name = unicodedata.normalize("NFKC", from_cell(name)).casefold().strip("#\ufeff\u200b \t")
    return re.sub(r"[\s_-]+", "_", name)


def find_layout(lines: Sequence[str], wanted: Sequence[str]) -> Layout | None:
    """The row and separator that name most of the wanted columns, and suit the rows below."""
    keys = {simplify(name) for name in wanted}
    layouts = [layout for each in SEPARATORS for layout in _layouts(lines, each, keys)]
    return max(layouts, key=lambda layout: layout.fit, default=None)


def _layouts(lines: Sequence[str], separator: str, keys: set[str]) -> Iterator[Layout]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = []
    with suppress(csv.Error):  # the wrong separator, or a quote that the sample cuts off
        for row in reader:
            if any(cell.strip() for cell in row):
                records.append((reader.line_num, row))
    for place, (line, names) in enumerate(records[:_MAX_TITLE]):
        found = len(keys.intersection(map(simplify, names)))
        if not found and (place or separator == " "):
            continue
        rows = [row for _, row in records[place + 1 :]]
        row_names = _has_row_names(names, rows, lines[line : line + 1])
        width = len(names) + row_names
        suited = [len(row) >= width and not "".join(row[width:]).strip() for row in rows]
        fit = found, round(sum(suited) / max(1, len(rows)), 1), len(names)
        yield Layout(separator, line, [name.strip() for name in names], rows, row_names, fit)


def _has_row_names(names: list[str], rows: list[list[str]], first_line: Sequence[str]) -> bool:
    """Decimal commas and trailing separators make long rows too, and must not pass for this."""
    if not rows or any(len(row) != len(names) + 1 for row in rows):
        return False
    firsts = [row[0] for row in rows]
    if not any(row[-1].strip() for row in rows) or len(set(firsts)) < len(firsts):
        return False
    counts_up = all(a.isdecimal() and b == str(int(a[:20]) + 1) for a, b in pairwise(firsts))
    return first_line[0].startswith('"') or (counts_up and len(names) > 1 and len(rows) > 2)
