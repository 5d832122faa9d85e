"""Which of a table's columns hold the time, and in what unit, going by their names and cells."""

import re
from collections.abc import Container
from enum import IntEnum
from itertools import groupby, pairwise

from bayes_filter.names import meaning
from bayes_filter.offline.tables.layout import Layout, without_brackets

_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|millisec(ond)?s?",
    "us": "[uμ]s|[uμ]secs?|micros|microsec(ond)?s?",
    "ns": "ns|nsecs?|nanos|nanosec(ond)?s?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "days": "days",
}


class TimeHint(IntEnum):
    """Why a column may be the time, the best reason first."""

    TIME = 0
    STAMP = 1
    NAMED_CLOCK = 2
    LIKELY_NAME = 3  # may name something else, so the column has to rise too
    CELLS = 4  # rising times of day, or one part of a time, under any name
    VAGUE_NAME = 5  # often names something else, so the column must never fall
    DOUBTFUL = 6  # only rises, which a duration or a total may too; it is never guessed


# A header's words, without its unit.
_CLOCKS = "unix|epoch|utc|iso|local|sim|ros|rosbag|log|receive|elapsed|system"
_NAMES = {
    TimeHint.TIME: "time",
    TimeHint.STAMP: "time ?stamp|date ?time|(field |msg )?(header )?stamp",
    TimeHint.NAMED_CLOCK: f"({_CLOCKS}) ?time ?(stamp)?|time ?(stamp)? ({_CLOCKS}|of day)"
    "|time since (.* )?(start|boot|epoch).*",
    TimeHint.LIKELY_NAME: "t|ts|date|elapsed|epoch|uptime|clock|.* (time ?stamp|header stamp)|",
}
_VAGUE = re.compile(r"(.* )?time( .*)?|x value")
_DURATION = re.compile(r"\b(duration|delay|latency|interval|wait|remaining|total|cumulative)\b")
_IN_SECONDS = re.compile(r".*[(\[][mµμun]?s[)\]]")  # a whole header

# Cells.
_DATE = re.compile(r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d[-/.]){2}\d\d")
_CLOCK = re.compile(r"\d\d?:\d\d\S*( ?[ap]\.?m\.?)?( ?(z|utc|[-+][\d:]+))?", re.IGNORECASE)
_MOMENT = re.compile(rf"(({_DATE.pattern})[ T]+)?\d\d?:\d\d:\d\d\S*( ?[AP]M)?")
_ANY_DATE_OR_CLOCK = re.compile(r".*\d(:\d\d|[-/.]\w+[-/.]\d| \w+ \d{4}).*")
_SINCE_1970 = re.compile(r"\d{10,}([.,]\d+)?|\d[.,]\d+[eE]\+?(0?9|1\d)")
_WHOLE = re.compile(r"\d+")

_CALENDAR = [("year", None), ("month", None), ("day", None), ("", "h"), ("", "min")]
_FRACTION_DIGITS = {"ms": 3, "us": 6, "ns": 9}
_NEAR_AN_END = 10  # columns; in the middle of a wide table, only a plain name is looked for
_LONGEST_STOP = 10  # rows with one time, under a vague name


def unit_called(word: str) -> str | None:
    """The unit of time that a word such as `msec` or `[ms]` names."""
    word = word.casefold().strip("()[] ")
    return next((unit for unit, names in _UNITS.items() if re.fullmatch(names, word)), None)


def split_name(name: str) -> tuple[str, str | None]:
    """A header's words and its unit: `Time (ms)`, `time_ms` and `TimeMS` all give time and ms."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])(?<![ _(\[][mun])", " ", name))
    units = [unit for word in words if (unit := unit_called(word))]
    rest = [word.casefold() for word in words if not unit_called(word) and word != "in"]
    return " ".join(rest), units[-1] if units else None


def surely_names_time(name: str) -> bool:
    return _by_name(name) not in (None, TimeHint.LIKELY_NAME)


def find_time(layout: Layout, taken: Container[int]) -> list[int]:
    """The places of the time's columns, if there are any, among those that are not taken."""
    found = [place for place, why in _candidates(layout, taken) if why != TimeHint.DOUBTFUL]
    fractions = {part for place in found for part in _fraction_of(layout, place)}
    best = next((place for place in found if place not in fractions), None)
    # The best name may be that of only a part, such as the date.
    wholes = (with_other_parts(layout, place) for place in found)
    return max((whole for whole in wholes if best in whole), key=len, default=[])


def time_within_ids(layout: Layout, taken: Container[int], ids: int) -> list[int]:
    """In a table that is sorted by id, a column such as `t` rises only within each id's rows."""
    for place, name in enumerate(layout.names):
        if place not in taken and _by_name(name) == TimeHint.LIKELY_NAME:
            counts = list(map(_rises_and_falls, layout.samples_by(place, ids)))
            if any(rises for rises, _ in counts) and not any(falls for _, falls in counts):
                return [place]
    return []


def doubtful_time(layout: Layout, taken: Container[int]) -> int | None:
    """The place of a column that rises as the time would, but may well be something else."""
    return next((at for at, why in _candidates(layout, taken) if why == TimeHint.DOUBTFUL), None)


def with_other_parts(layout: Layout, place: int) -> list[int]:
    """All the columns that a time is spread over, from its date to its fraction of a second."""
    return [*_larger_parts(layout, place), place, *_fraction_of(layout, place)]


def _candidates(layout: Layout, taken: Container[int]) -> list[tuple[int, TimeHint]]:
    """The likeliest first. A column with few gaps goes before one with a better name."""
    found = [
        (len(layout.sample(place)) < 0.8 * len(layout.rows), why, place)
        for place, name in enumerate(layout.names)
        if _by_name(name) is not None or min(place, len(layout.names) - place) <= _NEAR_AN_END
        if place not in taken and (why := _hint(layout, place)) is not None
    ]
    return [(place, why) for _, why, place in sorted(found)]


def _by_name(name: str) -> TimeHint | None:
    words, unit = split_name(name)
    words = split_name(without_brackets(name))[0] or words  # as in `Time (UTC+1)`
    if name == "T" or not (words or unit in ("s", "ms", "us", "ns")):  # T is a temperature
        return None
    return next((why for why, names in _NAMES.items() if re.fullmatch(names, words)), None)


def _hint(layout: Layout, place: int) -> TimeHint | None:
    """The less a name says, the more the cells must look like a clock's."""
    name, cells = layout.names[place], layout.sample(place)
    if not cells:
        return None
    if (why := _by_name(name)) is not None and (why != TimeHint.LIKELY_NAME or _rises(cells)):
        return why
    if _larger_parts(layout, place) or (_fraction_of(layout, place) and _rises(cells)):
        return TimeHint.CELLS
    words = split_name(name)[0]
    if _mostly(cells, _MOMENT):
        # Lap times are written so too. Of real times, few are earlier than the one above.
        falls = sum(b < a for a, b in pairwise(re.sub(r"(:\d\d:\d\d).*", r"\1", c) for c in cells))
        if len(set(cells)) == 1 or falls > len(cells) / 20:
            return None
        return TimeHint.DOUBTFUL if _DURATION.search(words) else TimeHint.CELLS
    if not (_VAGUE.fullmatch(words) or _IN_SECONDS.fullmatch(name)):
        return None
    rises, falls = _rises_and_falls(cells)
    if falls or rises < max(4, len(cells) / 2):
        return None
    # A clock never stands for long, as the time that a motor has run does.
    stands = max(len(list(same)) for _, same in groupby(cells)) > _LONGEST_STOP
    is_clock = _VAGUE.fullmatch(words) and not (stands or _DURATION.search(words))
    return TimeHint.VAGUE_NAME if is_clock else TimeHint.DOUBTFUL


def _larger_parts(layout: Layout, place: int) -> list[int]:
    """The date of a time of day; or the hour and minute of a second, after any year, month, day."""
    if split_name(layout.names[place]) == ("", "s"):
        names = list(map(split_name, layout.names))
        present = (parts for parts in (_CALENDAR, _CALENDAR[3:]) if {*parts} <= {*names})
        return list(map(names.index, next(present, [])))
    if not _mostly(layout.sample(place), _CLOCK):
        return []
    dated = [
        other
        for other, name in enumerate(layout.names)
        if {"date", "day"} & {*split_name(name)[0].split()}
        and _mostly(layout.sample(other), re.compile(r"[^:]+[-/. ][^:]+|\d{8}"))
    ]
    # In another language, a date is known by its form, and by being next to the time.
    beside = (other for other in (place - 1, place + 1) if 0 <= other < len(layout.names))
    return (dated or [other for other in beside if _mostly(layout.sample(other), _DATE)])[:1]


def _fraction_of(layout: Layout, place: int) -> list[int]:
    """The column, if any, with what is left of a time that is in whole seconds."""
    (words, unit), cells = split_name(layout.names[place]), layout.sample(place)
    is_clock = _mostly(cells, re.compile(r".*:\d\d:\d\d"))
    if not (is_clock or (unit == "s" and _mostly(cells, _WHOLE))):
        return []
    for other, (own_words, own_unit) in enumerate(map(split_name, layout.names)):
        if own_unit in _FRACTION_DIGITS and own_words == ("" if is_clock else words):
            parts, digits = layout.sample(other), _FRACTION_DIGITS[own_unit]
            small = all(len(part) <= digits for part in parts if part.isdecimal())
            # `millis` may be a clock of its own, which has not got to a second yet.
            wraps = _rises_and_falls(parts)[1] if is_clock else {*cells} != {"0"}
            if small and (wraps or own_unit == "ns") and _mostly(parts, _WHOLE):
                return [other]
    return []


def _mostly(cells: list[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _rises(cells: list[str]) -> bool:
    """Whether these could be a clock's first readings. Dates and times of day always could."""
    if _mostly(cells, _ANY_DATE_OR_CLOCK):
        return True
    rises, falls = _rises_and_falls(cells)
    return (rises > 0 or _mostly(cells, _SINCE_1970)) and falls <= min(rises / 3, 2 + rises / 10)


def _rises_and_falls(cells: list[str]) -> tuple[int, int]:
    meant = [meaning(cell.replace(",", ".")) for cell in cells]
    steps = [b - a for a, b in pairwise(each for each in meant if not isinstance(each, str))]
    return sum(step > 0 for step in steps), sum(step < 0 for step in steps)
