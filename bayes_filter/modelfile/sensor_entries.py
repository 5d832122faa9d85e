"""One entry under `sensors` in the model file -> a Sensor."""

import math
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError, listing, quote, unknown, within
from bayes_filter.labels import Names, names
from bayes_filter.model.inputs import Sensor
from bayes_filter.model.variables import JointStates
from bayes_filter.modelfile import tables
from bayes_filter.modelfile.document import Entry
from bayes_filter.modelfile.schema import SOURCE_KEYS
from bayes_filter.probabilities import MAX_ENTRIES, MAX_STATES
from bayes_filter.sensors import Binned, Categorical, Gaussian, Kind, Scores, Text, tokenise
from bayes_filter.signals.fields import Source, full_type, parse_path

KIND_KEYS = ("values", "bins", "gaussian", "text", "scores", "key")


def read_names(entry: Entry) -> Names:
    with entry.blame():
        if isinstance(entry.content, list):
            return names(entry.texts)
        within(count := int(entry.number), MAX_STATES, "states")
        return names(count)


def read_sensor(name: str, entry: Entry, states: Names) -> Sensor:
    with entry.blame(f"sensor {quote(name)}: "):
        sensor = Sensor(_kind(entry, states), **channel_options(entry))
        if sensor.source:
            try:
                sensor.intake.encode(sensor.source.empty)
            except BadReading as error:
                raise ModelError(f"empty: {error}", "empty") from None
        return sensor


def channel_options(entry: Entry) -> dict[str, Any]:
    """The arguments of a `Sensor`, other than its kind."""
    options: dict[str, Any] = {"source": _source(entry)}
    options |= {key: entry[key].number for key in ("weight", "timeout") if key in entry}
    return options | {key: entry[key].text for key in ("per_step", "column") if key in entry}


def _source(entry: Entry) -> Source | None:
    if "topic" not in entry:
        if stray := [key for key in SOURCE_KEYS if key in entry]:
            raise ModelError(f"{stray[0]!r} needs a 'topic'", stray[0])
        return None
    options: dict[str, Any] = {}
    if "sector" in entry:
        sector = [angle.number for angle in entry["sector"].items]
        if not all(abs(angle) <= math.tau + 0.02 for angle in sector):
            raise ModelError("a sector's angles are in radians, within ±2π", "sector")
        options = {"sector": sector, "path": "ranges", "reduce": "min"}
    elif "frame" in entry:
        raise ModelError("'frame' says where a 'sector' is measured from, so it needs one", "frame")
    if "field" in entry:
        options["path"] = entry["field"].text
        with entry["field"].blame():
            parse_path(options["path"])
    if "type" in entry:
        options["type"] = full_type(entry["type"].text)
    if "where" in entry:
        options["where"] = {path: value.text for path, value in entry["where"].mapping.items()}
    if "qos" in entry:
        options["qos"] = entry["qos"].plain(1)
    if "empty" in entry:
        infinite = entry["empty"].plain(0) in (math.inf, -math.inf)
        options["empty"] = entry["empty"].number if infinite else entry["empty"].text
    if "key" in entry and ("reduce" in entry or "empty" in entry):
        raise ModelError("'key' takes no 'reduce' or 'empty'; use 'scores' and 'where'", "key")
    options |= {key: entry[key].text for key in ("reduce", "key", "frame", "stamp") if key in entry}
    return Source(entry["topic"].text, **options)


def _kind(entry: Entry, states: Names) -> Kind:
    axes, rows = [states], None
    if isinstance(states, JointStates):
        given = entry["given"].texts if "given" in entry else list(states.variables)
        with entry.follow(["given"]).blame():
            axes, rows = states.axes(given), states.rows(given)
    elif "given" in entry:
        raise ModelError("'given' needs 'variables'", "given")

    def per_state(table: Any) -> Floats:
        within(len(states) * math.prod(table.shape[1:]), MAX_ENTRIES, "entries in a table")
        whole: Floats = table if table.ndim == 1 else probabilities.dense(table)
        return whole if rows is None else whole[rows]

    keys = [key for key in KIND_KEYS if key in entry]
    direct = not keys and len(axes) == 1 and entry.follow(["likelihood"]).content == "identity"
    if len(keys) != 1 and not direct:
        found = f", not {' and '.join(keys)}" if keys else ""
        raise ModelError(f"expected exactly one of: {listing(KIND_KEYS)}{found}")
    if direct or keys == ["values"]:
        values = axes[0] if direct else read_names(entry["values"])
        return Categorical(
            values, per_state(tables.table(entry["likelihood"], axes, values, "value"))
        )
    if keys == ["bins"]:
        edges = [edge.number for edge in entry["bins"].items]
        table = tables.table(entry["likelihood"], axes, names(len(edges) + 1), "bin")
        return Binned(edges, per_state(table))
    if "likelihood" in entry:
        raise ModelError("'likelihood' goes with 'values' or 'bins'", "likelihood")
    if keys == ["gaussian"]:
        moments = per_state(
            np.array([_moments(row) for _, row in tables.rows(entry["gaussian"], axes)])
        )
        return Gaussian(*moments.T)
    if keys == ["text"]:
        return _text(entry["text"], axes, per_state)
    if len(axes) > 1:
        raise ModelError("scores speak for one variable: name it in 'given'")
    with entry[keys[0]].blame():
        elements = entry["scores"].texts if keys == ["scores"] else None
        return Scores(axes[0], elements, rows=rows)


def _moments(row: Entry) -> tuple[float, float]:
    for key, value in row.mapping.items():
        if key not in ("mean", "std"):
            raise value.error(unknown("key", key, ["mean", "std"]))
    with row.blame():
        Gaussian([row["mean"].number], [row["std"].number])
    return row["mean"].number, row["std"].number


def _text(entry: Entry, axes: list[Names], per_state: Any) -> Text:
    words: dict[str, int] = {}
    found = []
    count_rows = [row for _, row in tables.rows(entry["counts"], axes)]
    for row, counted in enumerate(count_rows):
        for written, count in counted.mapping.items():
            tokens = tokenise(written)
            # A pair of Han characters comes back as each of them, and then the pair.
            if not tokens or (len(tokens) > 1 and tokens[-1] != "".join(tokens[:-1])):
                raise count.error(f"{quote(written)} is not one word, so it would never be seen")
            found.append((row, words.setdefault(tokens[-1], len(words)), count.number))
    within(len(count_rows) * len(words), MAX_ENTRIES, "entries in a table")
    counts = np.zeros((len(count_rows), len(words)))
    for row, word, number in found:
        counts[row, word] += number
    documents = None
    if "model" in entry and entry["model"].text == "bernoulli":
        totals = [row.number for _, row in tables.rows(entry["documents"], axes)]
        documents = per_state(np.array(totals))
    elif "documents" in entry:
        raise entry["documents"].error("'documents' goes with 'model: bernoulli'")
    smoothing = entry["smoothing"].number if "smoothing" in entry else 1.0
    with entry.blame():
        return Text(list(words), per_state(counts), documents=documents, smoothing=smoothing)
