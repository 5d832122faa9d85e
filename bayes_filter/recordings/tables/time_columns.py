"""Which of a table's columns hold the time, and in what unit, going by their names."""

import re
from collections.abc import Container
from itertools import pairwise

from bayes_filter.labels import meaning
from bayes_filter.recordings.tables.layout import Layout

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
    "time ?(stamp)? (unix|epoch|utc|iso|local|elapsed|of day|since .*)",
]
# These may name something else, so the column has to rise too.
_LIKELY = "t|ts|date|elapsed|epoch|uptime|clock|created at|.* (time ?stamp|header stamp)|"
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
    ranked = [
        (len(layout.sample(place)) < 0.8 * len(layout.rows), own, place)
        for place, name in enumerate(layout.names)
        if place not in taken and (own := rank(name)) is not None and layout.sample(place)
        if own < len(_SURE) or _rises(layout.sample(place))
    ]
    # Nanoseconds beside seconds are only the fraction.
    fractions = {_fraction_of(layout, place) for *_, place in ranked}
    best = min((each for each in ranked if each[-1] not in fractions), default=None)
    return [] if best is None else with_other_half(layout, best[-1])


def with_other_half(layout: Layout, place: int) -> list[int]:
    """A time of day goes with the date's column, and whole seconds with their nanoseconds."""
    if (fraction := _fraction_of(layout, place)) is not None:
        return [place, fraction]
    if _mostly(layout.sample(place), _CLOCK):
        for other, name in enumerate(layout.names):
            dated = _mostly(layout.sample(other), re.compile(r"[^:]+[-/. ][^:]+|\d{8}"))
            if {"date", "day"} & {*split_name(name)[0].split()} and dated:
                return [other, place]
    return [place]


def _fraction_of(layout: Layout, place: int) -> int | None:
    words, unit = split_name(layout.names[place])
    if unit == "s" and _mostly(layout.sample(place), re.compile(r"\d+")):
        for other, name in enumerate(layout.names):
            below_a_second = _mostly(layout.sample(other), re.compile(r"\d{1,9}"))
            if split_name(name) == (words, "ns") and below_a_second:
                return other
    return None


def _mostly(cells: list[str], pattern: re.Pattern[str]) -> bool:
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) > len(cells)


def _rises(cells: list[str]) -> bool:
    """Whether these could be a clock's first readings. Dates and times of day always could."""
    if _mostly(cells, re.compile(r".*\d(:\d\d|[-/.]\w+[-/.]\d| \w+ \d{4}).*")):
        return True
    meant = [meaning(cell.replace(",", ".")) for cell in cells]
    numbers = [number for number in meant if not isinstance(number, str)]
    rises, falls = (sum(s * (b - a) > 0 for a, b in pairwise(numbers)) for s in (1, -1))
    epoch = bool(numbers) and min(numbers) > 1e9
    return (rises > 0 or epoch) and falls <= rises / 3 and falls <= 2 + rises / 10
