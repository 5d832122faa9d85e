"""`inspect`: what a bag or a table holds."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from datetime import datetime, timezone
from pathlib import Path
from textwrap import wrap
from typing import TYPE_CHECKING

from bayes_filter.cli import arguments as shared
from bayes_filter.cli.output import aligned, opened
from bayes_filter.errors import DataError, listing, quote

if TYPE_CHECKING:
    from bayes_filter.offline.inspect.survey import FieldSummary, Survey, TopicSummary

_MAX_VALUES = 6  # that are shown of a field
_YEARS = 1e9, 1e10  # Seconds between these count from 1970.
_CLOCKS = {"recorder": "stamped", "/clock": "stamped by /clock", "other": "on another clock"}


def add_commands(commands: shared.Commands) -> None:
    parser = shared.add_command(commands, "inspect", _inspect, "List what a bag or a table holds.")
    shared.add_data(parser)
    parser.add_argument(
        "--skeleton",
        type=Path,
        metavar="FILE",
        help="write a model with no numbers, which reads the fields that vary, to edit and fit",
    )


def _inspect(arguments: argparse.Namespace) -> None:
    from bayes_filter.offline import inspect

    if arguments.skeleton and len(arguments.data) > 1:
        raise DataError("--skeleton is made from one recording; give only one")
    if arguments.skeleton and arguments.skeleton.is_file() and arguments.skeleton.stat().st_size:
        raise DataError(f"{arguments.skeleton} exists and may hold your edits; choose another name")
    for place, path in enumerate(arguments.data):
        survey = inspect.inspect(path, shared.data_options(arguments))
        with opened(None) as output:
            print("\n" * bool(place) + "\n".join(_report(survey)), file=output)
        if arguments.skeleton:
            text = survey.skeleton()
            with opened(arguments.skeleton) as file:
                file.write(text)


def _report(survey: Survey) -> Iterator[str]:
    count = sum(topic.count for topic in survey.topics)
    facts = [f"{count:,} {'message' if survey.topics[0].name else 'row'}{'s' * (count != 1)}"]
    if survey.duration is not None:
        facts.append(f"over {survey.duration:,.1f} s")
    if survey.start and _YEARS[0] < survey.start < _YEARS[1]:
        facts.append(f"from {datetime.fromtimestamp(survey.start, timezone.utc):%F %T} UTC")
    yield f"{survey.path}: {' '.join(facts)}"
    if survey.sample:
        yield f"Fields and clocks are from a sample of {survey.sample:,}, so may miss what is rare."
    empty = [topic for topic in survey.topics if topic.name and not topic.count]
    for topic in (each for each in survey.topics if each not in empty):
        yield ""
        yield _heading(topic)
        yield from (f"  note: {note}" for note in topic.notes)
        rows = [[_shown(each.name), _content(each, topic)] for each in topic.fields if each.varies]
        yield from (f"  {line}" for line in aligned(rows, str.ljust))
        if steady := [_steady(each) for each in topic.fields if not each.varies]:
            text = f"constant: {listing(steady)}"
            yield from wrap(text, 100, initial_indent="  ", subsequent_indent="    ")
    if empty:
        yield ""
        yield f"No messages on {len(empty):,} topic(s): {listing(_shown(t.name) for t in empty)}"


def _heading(topic: TopicSummary) -> str:
    rate = [f"{float(f'{topic.rate:.3g}'):g} Hz"] if topic.rate else []
    if not topic.name:
        return ", ".join([f"time: {topic.clock or 'none'}", *rate])
    facts = [f"{topic.count:,} message{'s' * (topic.count != 1)}", *rate]
    if topic.clock:
        facts.append(_CLOCKS.get(topic.clock, topic.clock))
    return f"{_shown(topic.name)}  {_shown(topic.type)}  {', '.join(facts)}"


def _content(field: FieldSummary, topic: TopicSummary) -> str:
    if field.range:
        text = "{:.4g} to {:.4g}".format(*field.range)
    else:
        shares = (f"{_shown(value)} {n / field.count:.0%}" for value, n in field.values.items())
        text = listing(shares, _MAX_VALUES)
        if len(field.values) > _MAX_VALUES:
            text += f" ({len(field.values):,} values)"
    if not topic.name and field.count < topic.count:
        text += f"; in {field.count:,} rows"
    return f"{text}; no sensor, as {field.unfit}" if field.unfit else text


def _steady(field: FieldSummary) -> str:
    value = f"{field.range[0]:.4g}" if field.range else next(map(_shown, field.values), "nothing")
    return f"{_shown(field.name)}={value}"


def _shown(text: str) -> str:
    """Text from the data, which must neither run on nor drive the terminal."""
    return text if text.isprintable() and 0 < len(text) <= 60 else quote(text)
