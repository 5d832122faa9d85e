"""Results as CSV, to standard output or to a file that appears only when it is whole."""

import csv
import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from bayes_filter.arrays import Array, Ints, slices
from bayes_filter.files import replacing
from bayes_filter.names import as_cell
from bayes_filter.offline.results import Block, Coded

_CELLS = 200_000  # written at a time


@contextmanager
def opened(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # as in a file, whatever the locale
        yield sys.stdout
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file


def aligned(
    rows: Sequence[Sequence[str]], justify: Callable[[str, int], str] = str.rjust
) -> Iterator[str]:
    """A table for people: names on the left, and cells justified in their columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        yield "  ".join([name.ljust(widths[0]), *map(justify, cells, widths[1:])]).rstrip()


def write_table(path: Path | None, blocks: Iterable[Block], rows: int | None = None) -> None:
    """`rows` is for the progress bar. Without it, the blocks are all made first and counted."""
    if rows is None:
        blocks = list(blocks)
        rows = sum(map(_height, blocks))
    first = next(blocks := iter(blocks))
    shown = sys.stderr.isatty() and not (path is None and sys.stdout.isatty())
    with opened(path) as file, _progress(rows, shown) as advance:
        file.write(",".join(_cell(heading) for heading, _ in first) + "\n")
        for block in chain([first], blocks):
            for part in slices(_height(block), max(1, _CELLS // len(block))):
                # Spelling whole columns is several times faster than the csv module's rows.
                columns = [_cells(column, part) for _, column in block]
                file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")
                advance(part.stop - part.start)


def _height(block: Block) -> int:
    column = block[0][1]
    return len(column.places if isinstance(column, Coded) else column)


@contextmanager
def _progress(rows: int, shown: bool) -> Iterator[Callable[[int], object]]:
    if not shown:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(total=rows, desc="writing", unit=" rows", leave=False, delay=1) as bar:
        yield bar.update


def _cells(column: Array | Coded, rows: slice) -> Iterable[str]:
    if isinstance(column, Coded):
        return _each_once(column.places[rows], lambda place: _cell(column.names[place]))
    values = column[rows]
    match values.dtype.kind:
        case "b":
            return _each_once(values, lambda truth: str(truth).lower())
        case "m":
            return _seconds(values.view(np.int64))
        case "O":
            return map(_cell, values.tolist())
        case "f" if (absent := np.isnan(values)).any():
            cells = np.full(len(values), "", object)
            cells[~absent] = list(_numbers(values[~absent]))
            return cells
    return _numbers(values)


@lru_cache(maxsize=1 << 16)
def _cell(text: str) -> str:
    line = io.StringIO()
    csv.writer(line).writerow([as_cell(text)])
    return line.getvalue().removesuffix("\r\n") if text else ""


def _numbers(values: Array) -> Iterable[str]:
    """The fewest digits that read back as the same number."""
    if values.dtype in (np.float64, np.int64) and np.isfinite(values).all():
        # Python's own spelling would be most of a long replay's time. A robot may lack orjson.
        with suppress(ImportError):
            import orjson

            array = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
            return array.decode()[1:-1].split(",") if len(values) else ()
    return map(repr, values.tolist())


def _seconds(nanoseconds: Ints) -> Iterable[str]:
    """Exactly. For a time since 1970, a float can do that only down to the microsecond."""
    microseconds, finer = np.divmod(nanoseconds, 1000)
    if not finer.any():
        return _numbers(microseconds / 1e6)
    whole, parts = np.divmod(abs(nanoseconds), 10**9)
    spelled = _each_once(whole, str) + _each_once(parts, _decimals)
    spelled[nanoseconds < 0] = "-" + spelled[nanoseconds < 0]
    return spelled


def _decimals(nanoseconds: int) -> str:
    return f".{nanoseconds:09}".rstrip("0") if nanoseconds else ".0"


def _each_once(values: Array, spell: Callable[[Any], str]) -> Array:
    distinct, index = np.unique(values, return_inverse=True)
    return np.array(list(map(spell, distinct.tolist())), object)[index]
