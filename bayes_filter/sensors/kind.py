"""What every kind of sensor does."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Entry, Schema, Tree
from bayes_filter.errors import ModelError
from bayes_filter.inference.numerics import softmax
from bayes_filter.names import Names
from bayes_filter.sensors.value_types import Numbers, ValueType
from bayes_filter.sensors.weights import Weights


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


class Kind(ValueType):
    """A type of value with a likelihood: how it is scored, learned and stored.

    Only `encode` and `score` are needed to filter.
    """

    name: ClassVar[str]  # as in `fit --kind` and the model file; by default, the class's own
    keys: ClassVar[Sequence[str]] = ()  # the keys, if not `name`, that mark an entry as this kind
    schema: ClassVar[Schema] = {}  # its keys' JSON Schemas, for those that want checking
    has_numbers: ClassVar[bool] = True  # whether there is anything to learn
    needs_labels: ClassVar[bool] = False  # whether EM leaves its numbers alone

    size: int  # the number of states
    logs: Floats | None = None  # if it scores from a table, that table: states × columns

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__.lower())

    @property
    def is_constant(self) -> bool:
        """Whether it takes all readings for the same, as a table of one column does."""
        return self.logs is not None and self.logs.shape[1] == 1

    # Filtering

    @abstractmethod
    def score(self, readings: Array) -> Floats:
        """The log-likelihoods of an array of readings, as states × readings."""

    def score_one(self, reading: Any) -> Floats:
        """One reading's log-likelihood in each state."""
        return self.score(self.gather([reading]))[:, 0]

    def column(self, readings: Any) -> Any:
        """Where a reading, or each of an array of them, stands in `logs`."""
        return readings

    # Simulating and learning

    def sample(self, states: Ints, random: np.random.Generator) -> Array:
        """A value drawn at random for each of these states."""
        raise self._lacks("sample", "simulated")

    def fit(self, readings: Array, weights: Weights) -> Kind:
        """This kind with the numbers that make the weighted readings likeliest.

        A state with no weight keeps the numbers that it has.
        """
        raise self._lacks("fit", "learned")

    def floored(self, before: Any, readings: Array) -> Kind:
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

    @classmethod
    def value_type(cls, **settings: Any) -> ValueType:
        """How a sensor that is to be of this kind is read, before it has any numbers."""
        return cls.blank(1, **settings)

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

    def p_value(self, reading: Any, belief: Floats) -> float:
        """The probability, under a belief, of a reading at least as unusual as this one."""
        shares = softmax(np.maximum(self.score_one(reading), -1e300))
        return float(belief @ shares / shares.max() / belief.max())

    def information(self, belief: Floats) -> float | None:
        """The bits that one reading tells on average, starting from a belief; None if unknown."""
        return None

    def risks(self, states: Names) -> Iterator[str]:
        """What `check` should point out. Each follows the sensor's name in a sentence."""
        return iter(())

    @classmethod
    def _lacks(cls, method: str, done: str) -> ModelError:
        return ModelError(f"a {cls.__name__} sensor cannot be {done}: it has no {method}()")


class Numeric(Numbers, Kind):
    """A kind whose readings are numbers."""
