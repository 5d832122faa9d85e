"""What every kind of sensor does."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol

import numpy as np

from bayes_filter.arrays import Array, Bools, Floats, Ints
from bayes_filter.entries import Entry, Schema, Tree
from bayes_filter.errors import BadReading, DataError, ModelError
from bayes_filter.frozen import Frozen
from bayes_filter.inference.numerics import softmax
from bayes_filter.names import Names, number_of
from bayes_filter.sensors.weights import Weights

SHORT = 32  # rows, up to which Python's loops cost less than numpy's calls


def factorise(values: Any) -> tuple[list[Any], Ints]:
    """Values that cover a column, perhaps with some to spare, and each row's place among them."""
    if hasattr(values, "cat"):  # pandas has done it; it marks the missing as -1
        distinct = [*values.cat.categories, None]
        return distinct, values.cat.codes.to_numpy().astype(np.int64) % len(distinct)
    if hasattr(values, "dtype") and len(values) > SHORT:
        array = np.asarray(values)
        if array.dtype == bool:
            return [False, True], array.view(np.uint8)
        if array.dtype.kind in "iuf":
            return _factorise_numbers(array)
    items = values.tolist() if hasattr(values, "tolist") else values
    try:
        places = {value: place for place, value in enumerate(dict.fromkeys(items))}
    except TypeError:
        raise DataError("expected one value in each row") from None
    return list(places), np.fromiter(map(places.__getitem__, items), np.int64, len(items))


def _factorise_numbers(array: Array) -> tuple[list[Any], Ints]:
    """A few whole numbers need no sorting, even as floats with NaN for the missing."""
    low, high = np.fmin.reduce(array).item(), np.fmax.reduce(array).item()
    if -1024 < low <= high < 1024 and high - low < 256:
        if array.dtype.kind != "f":
            whole = array.astype(np.int64, copy=False)
            return list(range(low, high + 1)), whole - low if low else whole
        filled = np.fmin(array, high + 1)
        if ((whole := filled.astype(np.int64)) == filled).all():
            return [*np.arange(low, high + 1).tolist(), np.nan], whole - int(low)
    unique = np.unique(array)
    return unique.tolist(), unique.searchsorted(array)


# (which of several sensors have a reading, those readings) -> their summed log-likelihoods
JointScorer = Callable[[list[int], list[Any]], Floats]


class Encoded(NamedTuple):
    """A column of values, as readings."""

    readings: Array  # the usable ones
    usable: Bools | None = None  # which those were; None is all
    bad: int = 0  # how many of the others were wrong, not just absent
    problem: str = ""  # what was wrong with one of them


class Plotted(NamedTuple):
    """Readings as a plot shows them."""

    heights: Array  # one for each reading, or a row of `width`
    ticks: Sequence[str] = ()  # the names of the heights 0, 1, 2, …
    edges: Sequence[float] = ()  # heights that deserve a line


class ByState(Protocol):
    """Reads the parts of a sensor's entry that are written state by state."""

    def each(self, entry: Entry, read: Callable[[Entry], Any]) -> Array:
        """What `read` makes of each state's part, as an array with a row per state."""

    def table(self, entry: Entry, columns: Names, what: str) -> Floats:
        """A distribution over `columns` for each state. Errors call a column a `what`."""

    def variable(self) -> tuple[Names, Ints | None]:
        """The states that the sensor speaks of; and if they are one variable's among several,
        that variable's value in each joint state.
        """


class Kind(Frozen, ABC):
    """How a sensor's values become likelihoods, and how its numbers are learned and stored.

    A *value* is what a message or a table holds. A *reading* is a value that `encode` has checked.
    Only `encode` and `score` are needed to filter.
    """

    name: ClassVar[str]  # as in `fit --kind` and the model file; by default, the class's own
    keys: ClassVar[Sequence[str]] = ()  # the keys, if not `name`, that mark an entry as this kind
    schema: ClassVar[Schema] = {}  # its keys' JSON Schemas, for those that want checking
    has_numbers: ClassVar[bool] = True  # whether there is anything to learn
    needs_labels: ClassVar[bool] = False  # whether EM leaves its numbers alone

    size: int  # the number of states
    dtype: type = float  # of a reading
    cells: Literal["numbers", "labels", "text"] = "numbers"  # how a table's cells are taken
    literals: Sequence[str] = ()  # cells that are values, even if they look absent, like "NA"
    elements: Sequence[str] = ()  # if a value is a vector, the names of its elements
    finite: bool = False  # whether a ranger's infinities have to be read as its limits
    statistics: Sequence[str] = ()  # which of mean, std, min and max a step's values may come to
    logs: Floats | None = None  # if it scores from a table, that table: states × columns

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    @property
    def width(self) -> int:
        """The columns of a table, or the features of a request, that one value takes."""
        return len(self.elements) or 1

    @property
    def is_symbolic(self) -> bool:
        """Whether its readings are symbols, among which there is no distance."""
        return self.cells == "labels"

    @property
    def is_constant(self) -> bool:
        """Whether it takes all readings for the same, as a table of one column does."""
        return self.logs is not None and self.logs.shape[1] == 1

    # Filtering

    @abstractmethod
    def encode(self, value: Any) -> Any:
        """A value as a reading, or None if it is absent. Raises `BadReading`."""

    @abstractmethod
    def score(self, readings: Array) -> Floats:
        """The log-likelihoods of an array of readings, as states × readings."""

    def score_one(self, reading: Any) -> Floats:
        """One reading's log-likelihood in each state."""
        return self.score(self.gather([reading]))[:, 0]

    def column(self, readings: Any) -> Any:
        """Where a reading, or each of an array of them, stands in `logs`."""
        return readings

    @classmethod
    def joint_scorer(cls, kinds: Sequence[Any], weights: Sequence[float]) -> JointScorer | None:
        """A quicker way to score several such sensors in one step. It never gives -inf."""
        return None

    def as_numbers(self, readings: Array) -> Floats:
        """Readings as a `value` expression sees them."""
        raise ModelError("its readings are not single numbers")

    def require_numbers(self) -> None:
        """Raise `ModelError`, saying why, unless `as_numbers` works."""
        self.as_numbers(self.gather([]))

    def encode_all(self, values: Any) -> Encoded:
        """A column of values as readings. Each distinct value is encoded once."""
        distinct, index = factorise(values)
        encoded = self._encode_each(distinct, index)
        if encoded.usable is None:
            if self.dtype is np.int64 and encoded.readings.tolist() == [*range(len(distinct))]:
                return Encoded(index.astype(np.int64, copy=False))
            return Encoded(encoded.readings.take(index, axis=0, mode="wrap"))
        usable = encoded.usable.take(index)
        readings = encoded.readings[(np.cumsum(encoded.usable) - 1).take(index.compress(usable))]
        return Encoded(readings, None if usable.all() else usable, encoded.bad, encoded.problem)

    def _encode_each(self, values: Iterable[Any], uses: Ints | None = None) -> Encoded:
        readings, usable, problems = [], [], {}
        for place, value in enumerate(values):
            try:
                reading = self.encode(value)
            except BadReading as error:
                reading, problems[place] = None, str(error)
            usable.append(reading is not None)
            if reading is not None:
                readings.append(reading)
        bad = list(problems)
        if problems and uses is not None:
            bad = uses[np.isin(uses, bad)].tolist()
        mask = None if all(usable) else np.array(usable)
        return Encoded(self.gather(readings), mask, len(bad), problems[bad[0]] if bad else "")

    def gather(self, readings: Sequence[Any]) -> Array:
        """Readings as an array."""
        if self.dtype is not object:
            return np.array(readings, self.dtype)
        array = np.empty(len(readings), object)
        for place, reading in enumerate(readings):
            array[place] = reading
        return array

    # Simulating and learning

    def sample(self, states: Ints, random: np.random.Generator) -> Array:
        """A value drawn at random for each of these states."""
        raise self._lacks("sample", "simulated")

    def fit(self, readings: Array, weights: Weights) -> Kind:
        """This kind with the numbers that make the weighted readings likeliest.

        A state with no weight keeps the numbers that it has.
        """
        raise self._lacks("fit", "learned")

    def blunted(self, before: Any, readings: Array) -> Kind:
        """These freshly fitted numbers, widened where they are surer than any data can show.

        They are never widened beyond those of the kind `before` the fit.
        """
        return self

    def rounded(self, tidy: Callable[[Floats], Floats]) -> Kind:
        """This kind, with `tidy` applied to any table of probabilities that it has."""
        return self

    @classmethod
    def blank(cls, size: int) -> Kind:
        """One that tells nothing of `size` states, to be fitted. It also takes any `settings`."""
        raise cls._lacks("blank", "learned from labels")

    @property
    def settings(self) -> dict[str, Any]:
        """What fitting leaves as it is, such as the edges of bins."""
        return {}

    # The model file

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> Kind:
        """Read a sensor's entry in a model file."""
        raise cls._lacks("from_entry", "loaded")

    @classmethod
    def settings_in(cls, entry: Entry) -> dict[str, Any]:
        """The `settings` in a sensor's entry, which may lack its numbers."""
        return {}

    def to_entry(self, states: Names) -> Tree:
        """Its keys in a sensor's entry, as `from_entry` reads them."""
        raise self._lacks("to_entry", "saved")

    # Explaining

    @property
    def summary(self) -> str:
        """A few words for `fit`'s report."""
        return self.name

    def chance(self, reading: Any, belief: Floats) -> float:
        """The chance, under a belief, of a reading at least as unusual as this one."""
        shares = softmax(np.maximum(self.score_one(reading), -1e300))
        return float(belief @ shares / shares.max() / belief.max())

    def information(self, belief: Floats) -> float | None:
        """The bits that one reading tells on average, starting from a belief; None if unknown."""
        return None

    def risks(self, states: Names) -> Iterator[str]:
        """What `check` should point out. Each follows the sensor's name in a sentence."""
        return iter(())

    def plotted(self, readings: Array) -> Plotted:
        return Plotted(readings)

    @classmethod
    def _lacks(cls, method: str, done: str) -> ModelError:
        return ModelError(f"a {cls.__name__} sensor cannot be {done}: it has no {method}()")


STATISTICS = ("mean", "std", "min", "max")


class Numeric(Kind):
    """A kind whose readings are numbers."""

    statistics = STATISTICS

    def encode(self, value: Any) -> float | None:
        return value if type(value) is float and value == value else number_of(value)

    def encode_all(self, values: Any) -> Encoded:
        try:
            array = np.asarray(values)
        except ValueError:
            raise DataError("expected one value in each row") from None
        if array.dtype.kind not in "biuf" or array.ndim != 1:
            return super().encode_all(values)
        array = array.astype(float, copy=False)
        if (finite := np.isfinite(array)).all():
            return Encoded(array)
        odd = super().encode_all(array[~finite])
        finite[~finite] = True if odd.usable is None else odd.usable
        return Encoded(array[finite], None if finite.all() else finite, odd.bad, odd.problem)

    def as_numbers(self, readings: Array) -> Floats:
        return readings


class _Unscored(Numeric):
    has_numbers = False

    def score(self, readings: Array) -> Floats:
        raise ModelError("a plain number has no likelihood")


NUMBERS = _Unscored()  # reads numbers as they are
