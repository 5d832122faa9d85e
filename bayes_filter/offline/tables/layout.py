"""Where a table's header is, and what separates its cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, groupby, pairwise
from operator import itemgetter

from bayes_filter.names import from_cell, is_absent
from bayes_filter.offline.tables.cells import NUMBER_START

SEPARATORS = ";\t|, "  # where two fit, commas and spaces are likelier to be inside the cells
_MAX_TITLE = 50  # rows above the header

Records = list[tuple[int, list[str]]]  # rows that are not empty, each with its last line


@dataclass(frozen=True)
class Layout:
    separator: str
    line: int  # the header's last, counting from 1; 0 if there is no header
    names: list[str]
    rows: list[list[str]]  # the first few
    row_names: bool = False  # each row begins with a cell that the header does not name, as in R
    _samples: dict[int, list[str]] = field(default_factory=dict, init=False)

    def sample(self, place: int) -> list[str]:
        """A column's first few cells, without those that say "no reading"."""
        if place not in self._samples:
            self._samples[place] = [cell for cell in self._cells(place) if not is_absent(cell)]
        return self._samples[place]

    def samples_by(self, place: int, owner: int) -> Iterator[list[str]]:
        """A column's first few cells, for each stretch of rows with one value in another column."""
        pairs = zip(self._cells(owner), self._cells(place), strict=False)
        return ([cell for _, cell in own] for _, own in groupby(pairs, itemgetter(0)))

    def _cells(self, place: int) -> Iterator[str]:
        place += self.row_names
        return (row[place].strip() for row in self.rows if place < len(row))

    def holds_numbers(self, place: int) -> bool:
        cells = self.sample(place)
        return 2 * sum(bool(NUMBER_START.match(cell)) for cell in cells) >= max(len(cells), 1)

    def holds_only_words(self, place: int) -> bool:
        return bool(cells := self.sample(place)) and not any(map(NUMBER_START.match, cells))

    def holds_few_words(self, place: int) -> bool:
        cells = self.sample(place)
        return self.holds_only_words(place) and 10 * len(set(cells)) < len(cells)

    def header_is_data(self) -> bool:
        """Whether the row that was taken for the header is much like those below it."""
        return all(
            NUMBER_START.match(name) or is_absent(name) or name in self.sample(place)
            for place, name in enumerate(self.names)
            if self.holds_numbers(place) or not any(map(NUMBER_START.match, self.names))
        )

    def is_row(self, line: str) -> bool:
        """Whether a line looks like one of its rows of numbers."""
        cells = split_line(line, self.separator)
        return len(cells) == len(self.names) and bool(NUMBER_START.match(cells[0]))

    def suits(self) -> float:
        """The share of the first rows that have a cell for each name, and no more."""
        width = len(self.names) + self.row_names
        least = width - (self.names[-1] == "Comment")  # LabVIEW leaves that cell out if empty
        suited = [len(row) >= least and not "".join(row[width:]).strip() for row in self.rows]
        return sum(suited) / max(1, len(suited))


def simplify(name: str) -> str:
    """A header without what people vary: case, spaces, and what joins its words."""
    name = unicodedata.normalize("NFKC", from_cell(name)).casefold().strip("#\ufeff\u200b \t")
    return re.sub(r"[\s_-]+", "_", name)


def without_brackets(name: str) -> str:
    """A header without the unit at its end: `range (m)` gives range. `ranges[0]` has none."""
    return re.sub(r"(?<=\S)\s*[(\[](?!\d+[)\]])[^()\[\]]*[)\]]$", "", name)


def find_layout(lines: Sequence[str], wanted: Sequence[str]) -> Layout | None:
    """The row and separator that name most of the wanted columns, and suit the rows below."""
    keys = {simplify(name) for name in wanted}

    def merit(layout: Layout) -> tuple[float, ...]:
        found, suits = len(keys & _spellings(layout.names)), layout.suits()
        # Spaces come up in names and in text too, so any other separator goes first.
        split = layout.separator != " " and len(layout.names) + layout.row_names > 1
        # A board that boots prints lines such as `load:0x3fff0018,len:4`.
        plain = not any(re.search(r"[:=]\s*\d", name) for name in layout.names)
        width = sum(map(bool, layout.names)) + layout.row_names
        return found, suits >= 0.5, split, plain, width, -layout.line, suits

    layouts = (layout for each in SEPARATORS for layout in _layouts(lines, each, keys))
    layouts = (each for each in layouts if each.separator != " " or each.suits() >= 0.5)
    return max(layouts, key=merit, default=None)


def layout_without_header(lines: Sequence[str], names: Sequence[str]) -> Layout:
    """The separator that gives most rows a cell for each of these names."""
    layouts = [
        Layout(each, 0, list(names), [row for _, row in _records(lines, each)])
        for each in SEPARATORS
    ]
    return max(layouts, key=Layout.suits)


def split_line(line: str, separator: str) -> list[str]:
    return next((row for _, row in _records([line], separator)), [""])


def _spellings(names: Sequence[str]) -> set[str]:
    return {*map(simplify, names), *(simplify(without_brackets(name)) for name in names)}


def _records(lines: Sequence[str], separator: str) -> Records:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records = []
    with suppress(csv.Error):  # the wrong separator, or a quote that the sample cuts off
        for row in reader:
            if any(cell.strip() for cell in row):
                records.append((reader.line_num, row))
    return records


def _layouts(lines: Sequence[str], separator: str, keys: set[str]) -> Iterator[Layout]:
    """One for each row that could be the header."""
    records, wordy_widths = _records(lines, separator), set()
    all_rows = [row for _, row in records]
    for place, (line, names) in enumerate(records[:_MAX_TITLE]):
        rows = all_rows[place + 1 :]
        if separator == " " and names[0] in ("#", "%") and names[1:]:  # as numpy and gnuplot write
            names = names[1:]
        numbers = [bool(NUMBER_START.match(name)) for name in names]
        if not any(numbers):
            wordy_widths.add(len(names))
        elif len(names) in wordy_widths:
            continue  # data below a header, though in a long table it holds a wanted name
        first = not place and (separator != " " or numbers[0])
        above_numbers = not any(numbers) and any(map(NUMBER_START.match, chain(*rows[:3])))
        if first or above_numbers or keys & _spellings(names):
            row_names = _has_row_names(names, rows, lines[line : line + 1])
            yield Layout(separator, line, [name.strip() for name in names], rows, row_names)


def _has_row_names(names: list[str], rows: list[list[str]], first_line: Sequence[str]) -> bool:
    """Decimal commas and trailing separators make long rows too, and must not pass for this."""
    if not rows or any(len(row) != len(names) + 1 for row in rows):
        return False
    firsts = [row[0] for row in rows]
    if not any(row[-1].strip() for row in rows) or len(set(firsts)) < len(firsts):
        return False
    counts_up = all(a.isdecimal() and b == str(int(a[:20]) + 1) for a, b in pairwise(firsts))
    is_plain = len(names) > 1 or "\t" in first_line[0]
    return first_line[0].startswith('"') or (counts_up and is_plain and len(rows) > 2)
