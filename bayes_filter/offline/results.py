"""The tables that `replay`, `classify` and `simulate` give, as columns and as DataFrames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.errors import DataError, within
from bayes_filter.model.channels import SECOND
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.model.readings import Readings, column_names
from bayes_filter.model.sampling import sample, sample_objects, sampled_sensors
from bayes_filter.modelfile.loading import ModelOrPath, as_model
from bayes_filter.offline.options import Options
from bayes_filter.offline.recordings import Recordings, read_between
from bayes_filter.offline.replay import Mode, Replay, replay_all
from bayes_filter.offline.steps import StepTimes

if TYPE_CHECKING:
    import pandas as pd

MAX_COLUMNS = 10_000  # with more states, only the likeliest one's probability is given
MAX_SIMULATED_STEPS = 100_000_000


class Coded(NamedTuple):
    """A column of names, as their places in a list."""

    places: Ints
    names: Sequence[str]


# Some rows of a table, as its headings and columns. Times have the type timedelta64[ns].
Block = list[tuple[str, Array | Coded]]


def replay(
    model: ModelOrPath,
    data: Recordings,
    *,
    smooth: bool = False,
    viterbi: bool = False,
    predict: int = 0,
    events: bool = False,
    between: Sequence[float | str] | None = None,
    options: Options | None = None,
) -> pd.DataFrame:
    """The table of `bayes-filter replay`, as a pandas DataFrame whose decisions are booleans.

    `model` is a model or its path. `data` is the path of a table or a bag, a DataFrame or a mapping
    of columns; or a list of those. The other arguments are the command's options.
    """
    model = as_model(model)
    results = replay_recordings(model, data, smooth, viterbi, predict, between, options)
    return _data_frame(map(event_rows if events else step_rows, results))


def replay_recordings(
    model: Model,
    data: Recordings,
    smooth: bool,
    viterbi: bool,
    predict: int,
    between: Sequence[float | str] | None,
    options: Options | None,
) -> list[Replay]:
    """A result for each sequence in the data."""
    if smooth + viterbi + bool(predict) > 1:
        raise DataError("give only one of smooth, viterbi and predict")
    mode: Mode = "viterbi" if viterbi else "smooth" if smooth else "filter"
    sequences, part = read_between(data, model.inputs, options or Options(), between)
    return replay_all(model, sequences, mode, predict, part)


def simulate(model: ModelOrPath, steps: int = 100, seed: int | None = None) -> pd.DataFrame:
    """The table of `bayes-filter simulate`, as a pandas DataFrame: true states, and readings."""
    model = as_model(model)
    return _data_frame(simulated_rows(model, steps, seed))


def step_rows(result: Replay) -> Block:
    block = [
        ("time", _time_column(result.model, result.readings, result.moments)),
        *_id_column(result.model, result.readings, result.rows),
        *_belief_rows(result.model, result.beliefs, result.states),
        *result.decisions.items(),
    ]
    require_distinct([heading for heading, _ in block], "give the decision another name")
    return block


def classified_rows(model: Model, readings: Readings) -> Block:
    """Each step on its own; or each object, in the steps in which it is seen."""
    if not (tracks := readings.tracks):
        beliefs = model.classify(readings)
        return _belief_rows(model, beliefs, beliefs.argmax(axis=1))
    rows = tracks.in_time_order[tracks.seen[tracks.in_time_order]]
    beliefs = model.classify(tracks.readings.showing_all())[rows]
    moments = StepTimes.of(readings, model.inputs.period).ends[tracks.steps[rows]]
    return [
        ("time", _time_column(model, readings, moments)),
        *_id_column(model, readings, rows),
        *_belief_rows(model, beliefs, beliefs.argmax(axis=1)),
    ]


def event_rows(result: Replay) -> Block:
    """A row for each stretch in which a decision is true, in order of their starts."""
    if not result.model.decisions:
        raise DataError("this model has no 'decisions', so it has no events")
    each_decision = result.events.values()
    starts, ends, reasons = map(np.concatenate, zip(*each_decision, strict=True))
    places = np.arange(len(each_decision)).repeat([len(each.starts) for each in each_decision])
    order = starts.argsort(kind="stable")
    return [
        ("start", _time_column(result.model, result.readings, starts[order])),
        ("end", _time_column(result.model, result.readings, ends[order])),
        ("decision", Coded(places[order], list(result.events))),
        ("reason", reasons[order]),
    ]


def _time_column(model: Model, readings: Readings, moments: Ints) -> Array:
    """Data with no times has its steps' numbers, even where a period could give them times."""
    if readings.ends is not None:
        return as_times(moments)
    return np.asarray(-(-moments // (model.inputs.period or 1)))


def _id_column(model: Model, readings: Readings, rows: Ints | slice) -> Block:
    if not (model.objects and (tracks := readings.tracks)):
        return []
    return [(model.objects.column, Coded(tracks.ids[rows], tracks.names.tolist()))]


def _belief_rows(model: Model, beliefs: Floats, states: Ints) -> Block:
    """`beliefs` are rows × states, and `states` has the one to name in each row."""
    block: Block = [("state", Coded(states, model.states))]
    if model.variables:
        for name, marginal in model.marginals(beliefs).items():
            headings = [f"p_{name}.{state}" for state in model.variables[name]]
            block += zip(headings, marginal.T, strict=True)
    elif len(model.states) > MAX_COLUMNS:
        block.append(("confidence", beliefs[np.arange(len(states)), states]))
    else:
        block += zip([f"p_{state}" for state in model.states], beliefs.T, strict=True)
    return block


def simulated_rows(model: Model, steps: int, seed: int | None) -> Iterator[Block]:
    if steps < 0:
        raise DataError(f"cannot simulate {steps} steps")
    within(steps, MAX_SIMULATED_STEPS, "steps")
    # Signals are left out, since the values that use them are sampled themselves.
    channels = {**sampled_sensors(model), **({ACTION: model.actions} if model.actions else {})}
    headings = [heading for pair in channels.items() for heading in column_names(*pair)]
    leading = ["time", model.objects.column] if model.objects else []
    require_distinct([*leading, "state", *headings])
    if not steps:
        yield [(heading, np.empty(0)) for heading in [*leading, "state", *headings]]

    def block(states: Ints, values: dict[str, Array]) -> Block:
        columns = [column for own in values.values() for column in own.reshape(len(states), -1).T]
        return [("state", Coded(states, model.states)), *zip(headings, columns, strict=True)]

    if not model.objects:
        yield from starmap(block, sample(model, steps, seed))
        return
    for times, ids, rows in sample_objects(model, steps, seed):
        distinct, places = np.unique(ids, return_inverse=True)
        named = Coded(places, list(map(str, distinct.tolist())))
        yield [("time", as_times(times)), (model.objects.column, named), *block(*rows)]


def require_distinct(
    names: Sequence[str], advice: str = "give the sensor another 'column'"
) -> None:
    """Refuse to write a header that could not be read back."""
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise DataError(f"two columns would be called {name!r}; {advice}")


def as_times(nanoseconds: Ints) -> Array:
    return nanoseconds.view("timedelta64[ns]")


def _data_frame(blocks: Iterable[Block]) -> pd.DataFrame:
    """Its times are seconds."""
    import pandas as pd

    frames = [
        pd.concat([pd.Series(_values(own), name=heading) for heading, own in block], axis=1)
        for block in blocks
    ]
    return pd.concat(frames, ignore_index=True)


def _values(column: Array | Coded) -> Array:
    if isinstance(column, Coded):
        distinct, index = np.unique(column.places, return_inverse=True)
        return np.array([column.names[place] for place in distinct.tolist()], object)[index]
    if column.dtype.kind == "m":
        whole, part = np.divmod(column.view(np.int64), SECOND)  # too many digits for one division
        return np.asarray(whole + part / SECOND)
    return column
