"""One entry under `sensors` or `signals` in the model file <-> a channel."""

import math
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Entry, Tree
from bayes_filter.errors import BadReading, ModelError, listing, quote, within
from bayes_filter.expressions.parser import parse
from bayes_filter.messages.paths import full_type
from bayes_filter.messages.source import Source
from bayes_filter.model.channels import BaseSensor, Channel, Sensor, Signal, UnfittedSensor
from bayes_filter.model.variables import JointStates
from bayes_filter.modelfile import tables
from bayes_filter.modelfile.document import FlowMapping
from bayes_filter.modelfile.schema import SOURCE_KEYS
from bayes_filter.names import Names
from bayes_filter.probabilities import MAX_ENTRIES
from bayes_filter.sensors import Categorical, Kind
from bayes_filter.sensors.registry import kind_schemas, marks

_Channel = TypeVar("_Channel", bound=Channel)

_POINT_COUNT = "count(x)"


def read_sensor(name: str, entry: Entry, states: Names | None, *, skeleton: bool) -> BaseSensor:
    """In a `skeleton`, a sensor whose numbers cannot be read is an `UnfittedSensor`."""
    with entry.blame(f"sensor {quote(name)}: "):
        kind = _kind_class(entry)
        if states is not None:
            try:
                return checked(Sensor(_read_kind(kind, entry, states), **read_options(entry)))
            except ModelError:
                if not skeleton or (kind and not kind.has_numbers):
                    raise
        if kind and not kind.has_numbers:
            raise ModelError(f"{kind.name} need the 'states' to be listed")
        settings = kind.settings_in(entry) if kind else {}
        return UnfittedSensor(becomes=kind, settings=settings, **read_options(entry))


def read_signal(name: str, entry: Entry) -> Signal:
    with entry.blame(f"signal {quote(name)}: "):
        return checked(Signal(**read_options(entry)))


def checked(channel: _Channel) -> _Channel:
    """The channel, if it can take its own `empty`."""
    try:
        channel.input_type.encode(channel.source.empty if channel.source else None)
    except BadReading as error:
        raise ModelError(f"empty: {error}", "empty") from None
    return channel


def read_options(entry: Entry) -> dict[str, Any]:
    """The arguments of any `Channel`, and a sensor's weight."""
    options: dict[str, Any] = {"source": _source(entry)}
    options |= {key: entry[key].number for key in ("weight", "timeout") if key in entry}
    return options | {
        key: entry[key].text for key in ("per_step", "column", "value") if key in entry
    }


def _source(entry: Entry) -> Source | None:
    if "topic" not in entry:
        if given := [key for key in SOURCE_KEYS if key in entry]:
            raise ModelError(f"{given[0]!r} needs a 'topic'", given[0])
        return None
    options = _region(entry)
    if "field" in entry:
        options["path"] = entry["field"].text
        with entry["field"].blame():
            parse(options["path"])  # the rest has to wait for the message's type
    if "type" in entry:
        options["type"] = full_type(entry["type"].text)
    if "where" in entry:
        options["where"] = {
            path: value.texts if isinstance(value.content, list) else value.text
            for path, value in entry["where"].mapping.items()
        }
    if "qos" in entry:
        options["qos"] = entry["qos"].plain(1)
    if "empty" in entry:
        infinite = entry["empty"].plain(0) in (math.inf, -math.inf)
        options["empty"] = entry["empty"].number if infinite else entry["empty"].text
    if "key" in entry and ("reduce" in entry or "empty" in entry):
        raise ModelError("'key' takes no 'reduce' or 'empty'; use 'scores' and 'where'", "key")
    options |= {
        key: entry[key].text
        for key in ("each", "id", "reduce", "key", "frame", "stamp")
        if key in entry
    }
    return Source(entry["topic"].text, **options)


def _region(entry: Entry) -> dict[str, Any]:
    """The part of a scan, a cloud or an image that is read, and the `field` that this implies."""
    options: dict[str, Any] = {}
    if "sector" in entry:
        sector = entry["sector"].numbers
        if not all(abs(angle) <= math.tau + 0.02 for angle in sector):
            raise ModelError("a sector's angles are in radians, within ±2π", "sector")
        options = {"sector": sector, "path": "ranges", "reduce": "min"}
    if "box" in entry:
        options["box"] = {axis: _span(each) for axis, each in entry["box"].mapping.items()}
        if "field" not in entry:
            if "reduce" in entry:
                raise ModelError("with a 'box', 'reduce' needs a 'field', such as x", "reduce")
            options |= {"path": _POINT_COUNT, "reduce": None}
    if "frame" in entry and not (options or "field" in entry):
        problem = "'frame' says where a 'sector' or a 'box' is measured from, so it needs one"
        raise ModelError(problem, "frame")
    if "roi" in entry:
        if "field" not in entry:
            raise ModelError("'roi' needs a 'field', such as min(depth) or mean(brightness)", "roi")
        options["roi"] = {axis: _pixels(each) for axis, each in entry["roi"].mapping.items()}
    return options


def _span(entry: Entry) -> list[float]:
    if len(span := entry.numbers) != 2 or not span[0] < span[1]:
        raise entry.error("a side of a 'box' is [from, to] in metres, with the lesser first")
    return span


def _pixels(entry: Entry) -> list[int | None]:
    ends: list[int | None] = entry.plain(1)
    if len(ends) != 2 or not all(end is None or type(end) is int for end in ends):
        raise entry.error("a side of a 'roi' is [start, stop], each a whole number or null")
    if not range(sys.maxsize)[slice(*ends)] and not (ends[0] or 0) < 0 < (ends[1] or 0):
        raise entry.error(f"as a Python slice, {ends} holds no pixels")
    return ends


def options_entry(channel: Channel, usual_per_step: str | None) -> Tree:
    """What `read_options` reads, but for the weight."""
    entry: Tree = {"value": channel.value}
    if source := channel.source:
        usual_path = "data" if source.sector is None else "ranges"
        if source.box:
            usual_path = "" if source.reduce else _POINT_COUNT
        entry = {
            "topic": source.topic,
            "type": source.type,
            "each": source.each,
            "id": source.id,
            "field": None if source.path == usual_path else source.path,
            "where": FlowMapping(source.where) or None,
            "sector": source.sector,
            "box": source.box and FlowMapping(source.box),
            "roi": source.roi and FlowMapping(source.roi),
            "frame": source.frame,
            "stamp": None if source.stamp == "header" else source.stamp,
            "reduce": source.reduce,
            "empty": source.empty,
            "key": source.key,
            "qos": FlowMapping(source.qos) or None,
        }
    per_step = None if channel.per_step == usual_per_step else channel.per_step
    entry |= {"column": channel.column, "per_step": per_step, "timeout": channel.timeout}
    return {key: value for key, value in entry.items() if value is not None}


def _kind_class(entry: Entry) -> type[Kind] | None:
    if len(found := [key for key in marks() if key in entry]) > 1:
        raise ModelError(f"expected exactly one of: {listing(marks())}, not {' and '.join(found)}")
    return marks()[found[0]] if found else None


def _read_kind(kind: type[Kind] | None, entry: Entry, states: Names) -> Kind:
    if kind is None:
        if entry.follow(["likelihood"]).content != "identity":
            raise ModelError(f"expected exactly one of: {listing(marks())}")
        kind = Categorical  # whose values are the states
    for key in kind_schemas():
        if key in entry and key not in kind.schema and key not in marks():
            owners = [repr(mark) for mark, owner in marks().items() if key in owner.schema]
            raise ModelError(f"{key!r} goes with {' or '.join(owners)}", key)
    return kind.from_entry(entry, _ByState(entry, states))


class _ByState:
    """With variables, a sensor's tables are nested by those that it is `given`."""

    def __init__(self, entry: Entry, states: Names) -> None:
        self._states, self._axes = states, [states]
        self._rows: Ints | None = None  # each joint state's row in such a table
        if isinstance(states, JointStates):
            given = entry["given"].texts if "given" in entry else list(states.variables)
            with entry.follow(["given"]).blame():
                self._axes, self._rows = states.axes(given), states.rows(given)
        elif "given" in entry:
            raise ModelError("'given' needs 'variables'", "given")

    def each(self, entry: Entry, read: Callable[[Entry], Any]) -> Array:
        return self._spread(np.array([read(row) for _, row in tables.rows(entry, self._axes)]))

    def table(self, entry: Entry, columns: Names, what: str) -> Floats:
        return self._spread(probabilities.dense(tables.table(entry, self._axes, columns, what)))

    def variable(self) -> tuple[Names, Ints | None]:
        if len(self._axes) != 1:
            raise ModelError("this sensor speaks for one variable: name it in 'given'")
        return self._axes[0], self._rows

    def _spread(self, table: Array) -> Array:
        within(len(self._states) * math.prod(table.shape[1:]), MAX_ENTRIES, "entries in a table")
        return table if self._rows is None else table[self._rows]
