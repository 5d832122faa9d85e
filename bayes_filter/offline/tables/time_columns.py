"""Which of a table's columns hold the time, and in what unit, going by their names and cells."""

import re
from collections.abc import Container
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
# Names without their unit, the best first. A message's own stamp is missing from some exports.
_SURE = [
    "time",
    "time ?stamp|date ?time|(field |msg )?(header )?stamp",
    "(unix|epoch|utc|iso|local|sim|ros|rosbag|log|receive|elapsed|system) ?time ?(stamp)?",
    "time ?(stamp)? (unix|epoch|utc|iso|local|elapsed|of day|since (.* )?(start|boot|epoch).*)",
]
# These may name something else, so the column has to rise too.
_LIKELY = "t|ts|date|elapsed|epoch|uptime|clock|created at|.* (time ?stamp|header stamp)|"
# These often do, so the column must never fall. LabVIEW writes `X_Value`.
_VAGUE = re.compile(r"(.* )?(time|zeit|zeitstempel|tiempo|tijd|czas|время|时间|時間)( .*)?|x value")
_WITH_A_UNIT = ("temps", "tempo", "tid")  # the same, but these have other meanings in English
# These may be the time, or how long something took.
_IN_SECONDS = re.compile(r".*[(\[][mµμun]?s[)\]]")
_DURATION = re.compile(r"\b(duration|delay|latency|interval|wait|remaining|total|cumulative)\b")
_BY_CELLS, _BY_VAGUE_NAME, _DOUBTFUL = range(len(_SURE) + 1, len(_SURE) + 4)  # the last ranks
_DATE = re.compile(r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d[-/.]){2}\d\d")
_MOMENT = re.compile(rf"(({_DATE.pattern})[ T]+)?\d\d?:\d\d:\d\d\S*( ?[AP]M)?")
_NEAR_AN_END = 10  # columns; in the middle of a wide table, only a plain name is looked for
_LONGEST_STOP = 10  # rows with one time, under a vague name
_FRACTION_DIGITS = {"ms": 3, "us": 6, "ns": 9}
_CLOCK = re.compile(r"\d\d?:\d\d\S*( ?[ap]\.?m\.?)?( ?(z|utc|[-+][\d:]+))?", re.IGNORECASE)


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


def rank(name: str) -> int | None:
    """How plainly a header names the time: 0 is best, and None is not at all."""
    words, unit = split_name(name)
    words = split_name(without_brackets(name))[0] or words  # as in `Time (UTC+1)`
    if name == "T" or not (words or unit in ("s", "ms", "us", "ns")):  # T is a temperature
        return None
    patterns = enumerate([*_SURE, _LIKELY])
    return next((place for place, pattern in patterns if re.fullmatch(pattern, words)), None)


def surely_names_time(name: str) -> bool:
    return rank(name) in range(len(_SURE))


def find_time(layout: Layout, taken: Container[int]) -> list[int]:
    """The places of the time's columns, if there are any, among those that are not taken.

    One with few gaps goes before one with a better name.
    """
    ranked = [each for each in _ranked(layout, taken) if each[1] != _DOUBTFUL]
    parts = {part for *_, place in ranked for part in _fraction_of(layout, place)}
    best = min((each for each in ranked if each[-1] not in parts), default=None)
    if best is None:
        return []
    # The best name may be that of only a part, such as the date.
    wholes = (with_other_parts(layout, place) for *_, place in sorted(ranked))
    return max((whole for whole in wholes if best[-1] in whole), key=len)


def doubtful_time(layout: Layout, taken: Container[int]) -> int | None:
    """The place of a column that rises as the time would, but may well be something else."""
    return next((place for _, own, place in _ranked(layout, taken) if own == _DOUBTFUL), None)


def _ranked(layout: Layout, taken: Container[int]) -> list[tuple[bool, int, int]]:
    """For each column that could be the time: whether it has many gaps, its rank, and its place."""
    return [
        (len(cells) < 0.8 * len(layout.rows), own, place)
        for place, name in enumerate(layout.names)
        if rank(name) is not None or min(place, len(layout.names) - place) <= _NEAR_AN_END
        if place not in taken and (cells := layout.sample(place))
        if (own := _column_rank(layout, place, cells)) is not None
    ]


def _column_rank(layout: Layout, place: int, cells: list[str]) -> int | None:
    """As `rank`, but the less the name says, the more the cells must look like a clock's."""
    name = layout.names[place]
    if (own := rank(name)) is not None and (own < len(_SURE) or _rises(cells)):
        return own
    if _larger_parts(layout, place) or (_fraction_of(layout, place) and _rises(cells)):
        return _BY_CELLS
    words = split_name(name)[0]
    if _mostly(cells, _MOMENT):
        # Lap times are written so too. Of real times, few are earlier than the one above.
        falls = sum(b < a for a, b in pairwise(re.sub(r"(:\d\d:\d\d).*", r"\1", c) for c in cells))
        if len(set(cells)) == 1 or falls > len(cells) / 20:
            return None
        return _DOUBTFUL if _DURATION.search(words) else _BY_CELLS
    if not (_VAGUE.fullmatch(words) or _IN_SECONDS.fullmatch(name)):
        return None
    rises, falls = _moves(cells)
    if falls or rises < max(4, len(cells) / 2):
        return None
    # A clock never stands for long, as the time that a motor has run does.
    longest_stop = max(len(list(same)) for _, same in groupby(cells))
    is_clock = (_VAGUE.fullmatch(words) or words in _WITH_A_UNIT) and not _DURATION.search(words)
    return _BY_VAGUE_NAME if is_clock and longest_stop <= _LONGEST_STOP else _DOUBTFUL


def with_other_parts(layout: Layout, place: int) -> list[int]:
    """All the columns that a time is spread over, from its date to its fraction of a second."""
    return [*_larger_parts(layout, place), place, *_fraction_of(layout, place)]


def _larger_parts(layout: Layout, place: int) -> list[int]:
    """The date of a time of day; or the hour and minute of a second, after any year, month, day."""
    is_second = split_name(layout.names[place]) == ("", "s")
    if not (is_second or _mostly(layout.sample(place), _CLOCK)):
        return []
    names = [split_name(name) for name in layout.names]
    if is_second:
        parts = [("year", None), ("month", None), ("day", None), ("", "h"), ("", "min")]
        for wanted in parts, parts[3:]:
            if all(part in names for part in wanted):
                return [names.index(part) for part in wanted]
        return []
    loose = re.compile(r"[^:]+[-/. ][^:]+|\d{8}")
    dated = [
        other
        for other, (words, _) in enumerate(names)
        if {"date", "day"} & {*words.split()} and _mostly(layout.sample(other), loose)
    ]
    # In another language, a date is known by its form, and by being next to the time.
    beside = (other for other in (place - 1, place + 1) if 0 <= other < len(names))
    return (dated or [other for other in beside if _mostly(layout.sample(other), _DATE)])[:1]


def _fraction_of(layout: Layout, place: int) -> list[int]:
    """The column, if any, with what is left of a time that is in whole seconds."""
    (words, unit), cells = split_name(layout.names[place]), layout.sample(place)
    is_clock = _mostly(cells, re.compile(r".*:\d\d:\d\d"))
    if not (is_clock or (unit == "s" and _mostly(cells, re.compile(r"\d+")))):
        return []
    for other, (own_words, own_unit) in enumerate(map(split_name, layout.names)):
        if own_unit in _FRACTION_DIGITS and own_words == ("" if is_clock else words):
            parts, digits = layout.sample(other), _FRACTION_DIGITS[own_unit]
            small = all(len(part) <= digits for part in parts if part.isdecimal())
            # `millis` may be a clock of its own, which has not got to a second yet.
            is_part = own_unit == "ns" or (_moves(parts)[1] if is_clock else {*cells} != {"0"})
            if small and is_part and _mostly(parts, re.compile(r"\d+")):
                return [other]
    return []


def _mostly(cells: list[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _rises(cells: list[str]) -> bool:
    """Whether these could be a clock's first readings. Dates and times of day always could."""
    if _mostly(cells, re.compile(r".*\d(:\d\d|[-/.]\w+[-/.]\d| \w+ \d{4}).*")):
        return True
    rises, falls = _moves(cells)
    epoch = _mostly(cells, re.compile(r"\d{10,}([.,]\d+)?|\d[.,]\d+[eE]\+?(0?9|1\d)"))
    return (rises > 0 or epoch) and falls <= rises / 3 and falls <= 2 + rises / 10


def _moves(cells: list[str]) -> tuple[int, int]:
    """How often the numbers among these cells rise, and how often they fall."""
    meant = [meaning(cell.replace(",", ".")) for cell in cells]
    steps = [b - a for a, b in pairwise(each for each in meant if not isinstance(each, str))]
    return sum(step > 0 for step in steps), sum(step < 0 for step in steps)
