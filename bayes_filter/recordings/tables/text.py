"""A table's file -> its text, without what a power cut or a serial monitor leaves in it."""

import codecs
import re
import warnings
from pathlib import Path

from bayes_filter.errors import DataError, SetAsideWarning, listing, quote
from bayes_filter.recordings.storage import FORMATS
from bayes_filter.recordings.tables.decimals import split_unit
from bayes_filter.recordings.tables.layout import NUMBER_START, split_line

_TAIL = 20_000  # characters, in which to see what a whole row looks like
_TIME_LENGTH = 8  # cells that are all this long, or longer, have a fixed format, as times do
_ENOUGH_DIGITS = 10  # after the decimal marks of the rows above, to be sure of a fixed format
_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE
_MONITOR_STAMP = re.compile(r"^(\d\d:\d\d:\d\d\.\d{3}) -> (.*)", re.MULTILINE)


def read_text(path: Path, encoding: str) -> str:
    """The file's text, with "\\n" at the end of each line."""
    data = path.read_bytes()
    try:
        # This decoder lets the file end in the middle of a character.
        text = codecs.getincrementaldecoder(encoding)().decode(data)
    except UnicodeError:
        if b"\0\0" in data[:100] and not data.startswith(_WIDE_MARKS):
            raise DataError(
                f"{path} is neither text nor named as a bag is ({listing(FORMATS)}); "
                "unpack an archive, and save a spreadsheet as CSV"
            ) from None
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text; save it as CSV in UTF-8, "
            "or name its encoding, such as --encoding cp1252, latin-1 or utf-16"
        ) from None
    except (LookupError, TypeError):
        raise DataError(f"unknown encoding {quote(encoding)}") from None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = _without_padding(path, text) if "\0" in text else text
    return _with_monitor_column(text) if _MONITOR_STAMP.match(text) else text


def _with_monitor_column(text: str) -> str:
    """Make a column of the time that Arduino's serial monitor puts before each line."""
    printed = _MONITOR_STAMP.sub(r"\2", text[-_TAIL:])  # the last lines, without their stamps
    # The commonest separator is the board's. A space after a comma is not one.
    separator = max(" ,;\t", key=printed.replace(", ", ",").count)

    def row(line: re.Match[str]) -> str:
        stamp, cells = line.groups()
        if not cells:
            return ""
        is_header = not any(map(NUMBER_START.match, cells.split(separator)))
        return ("monitor_time" if is_header else stamp) + separator + cells

    return _MONITOR_STAMP.sub(row, text)


def _without_padding(path: Path, text: str) -> str:
    if re.match(r"\0?(?:[^\0]\0){3}", text):
        order = "be" if text[0] == "\0" else "le"
        raise DataError(f"{path} looks like UTF-16; if so, give --encoding utf-16-{order}")
    count = text.count("\0")
    warnings.warn(f"{path}: skipped {count:,} NUL bytes", SetAsideWarning, stacklevel=2)
    # Padding in the middle of a line is where one run was cut off and the next began.
    return re.sub(r'(?<=[^\n\0])\0{2,}(?=[^\n\0,;\t|"])', "\n", text).replace("\0", "")


def without_cut_row(path: Path, text: str, separator: str, lines_above: int) -> str:
    """Drop the last of these rows if it has no line end, and is plainly not whole."""
    start = text.rfind("\n") + 1
    if not start or not (last := text[start:]).strip():
        return text
    if not ('"' in last and text.count('"') % 2):
        lines = text[text.rfind("\n", 0, max(0, start - _TAIL)) + 1 :].split("\n")
        *above, row = [split_line(line, separator) for line in lines]
        cells = [each[len(row) - 1].strip() for each in above if len(each) >= len(row)]
        short = bool(cells) and all(len(each) > len(row) for each in above[-10:] if any(each))
        if not (short or _is_cut(row[-1].strip(), cells)):
            return text
    line = lines_above + text.count("\n") + 1
    problem = f"skipped 1 row that is cut off, line {line}: {quote(last)}"
    warnings.warn(f"{path}: {problem}", SetAsideWarning, stacklevel=2)
    return text[:start]


def _is_cut(cell: str, above: list[str]) -> bool:
    """Whether a cell is only the beginning of what its column holds."""
    if not (cell and above) or cell in above:
        return False
    if cell[0].isalpha():
        return sum(each.startswith(cell) for each in above) >= 3
    if len(lengths := set(map(len, above))) == 1 and min(lengths) >= _TIME_LENGTH:
        return len(above) > 2 and len(cell) < min(lengths)
    if len(units := {split_unit(each)[1] for each in above}) == 1 and any(units):
        return split_unit(cell)[1] not in units
    decimals = [len(found[1]) for each in above if (found := re.search(r"[.,](\d+)$", each))]
    if not decimals or not (own := re.fullmatch(r"-?\d+(?:[.,](\d*))?", cell)):
        return False
    fixed = len(decimals) == len(above) and len(set(decimals)) == 1
    shorter = len(own[1] or "") < decimals[0]
    return own[1] == "" or (fixed and shorter and sum(decimals) >= _ENOUGH_DIGITS)
