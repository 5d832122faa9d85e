"""The kind that reads a detector's own scores."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Entry, Schema, Tree, setting
from bayes_filter.errors import BadReading, ModelError, quote
from bayes_filter.inference.numerics import log
from bayes_filter.names import Names, is_absent, names, number_of, text_of
from bayes_filter.sensors.kind import ByState, Kind
from bayes_filter.sensors.value_types import Encoded
from bayes_filter.sensors.weights import Weights

ERROR_RATE = 0.02


class Scores(Kind):
    """Reads a vector of likelihoods, as from a neural detector.

    States with no element, or with NaN in theirs, share what is left of 1. With the probability
    `error_rate` a reading says nothing, so no single one rules a state out.
    """

    keys = ("scores", "key")
    schema: ClassVar[Schema] = {
        "scores": setting("array string", "The state that each element of a vector speaks for."),
        "key": setting("string", "The field that names the state each score speaks for."),
        "error_rate": setting(
            "number string",
            f"The chance that a reading says nothing. Default: {ERROR_RATE}.",
        ),
    }
    has_numbers = False

    def __init__(
        self,
        states: Iterable[object] | int,
        elements: Iterable[object] | None = None,
        *,
        error_rate: float = ERROR_RATE,
        rows: Ints | None = None,
    ) -> None:
        """Element i speaks for the state `elements[i]`; by default there is one for each state.

        If `states` are one variable's, `rows` gives its value in each joint state.
        """
        if not 0 <= error_rate <= 1:
            raise ModelError(f"'error_rate' must be from 0 to 1, not {error_rate:g}", "error_rate")
        self.states, self.rows, self.error_rate = names(states), rows, error_rate
        self.size = len(self.states if rows is None else rows)
        self.elements = tuple(map(text_of, self.states if elements is None else elements))
        self.places = np.array([self.states.place(name) for name in self.elements])
        self._are_distinct = len(set(self.places.tolist())) == len(self.places)
        if not self.elements:
            raise ModelError("scores need at least one element")

    def encode(self, value: Any) -> Floats | None:
        if isinstance(value, Mapping):
            value = list(value.items())
        if not isinstance(value, list | tuple | np.ndarray):
            value = [value] if not is_absent(value) else []
        if not len(value):
            return None
        if isinstance(value[0], tuple):
            value = self._by_name(value)
        if len(value) != len(self.elements):
            raise BadReading(f"expected {len(self.elements)} scores, but got {len(value)}")
        scores = np.array([number_of(score) for score in value], float)
        if _are_wrong(scores):
            raise BadReading(f"scores must be finite and not negative: {quote(scores.tolist())}")
        return None if np.isnan(scores).all() else scores

    def _by_name(self, pairs: Iterable[tuple[object, Any]]) -> Floats:
        """The best score for each state. Other classes are no concern of this model."""
        best = np.full(len(self.states), np.nan)
        for name, score in pairs:
            if (state := self.states.find(name)) is not None:
                best[state] = np.fmax(best[state], np.float64(number_of(score)))
        return best[self.places]  # type: ignore[no-any-return]

    def encode_all(self, values: Any) -> Encoded:
        """A table of plain scores, with a row for each value, is checked as a whole."""
        is_table = isinstance(values, np.ndarray) and values.dtype == float
        if not (is_table and values.shape[1:] == (self.width,)) or _are_wrong(values):
            return self._encode_each(values)
        usable = (values == values).any(axis=1)
        return Encoded(values) if usable.all() else Encoded(values[usable], usable)

    def gather(self, readings: Sequence[Any]) -> Array:
        return np.array(readings, float).reshape(-1, len(self.elements))

    def score(self, readings: Any) -> Floats:
        scores = readings.T
        given = scores == scores
        totals, listed = self._by_state(np.where(given, scores, 0.0)), self._by_state(given) > 0
        rest = np.maximum(1 - totals.sum(axis=0), 0) / np.maximum((~listed).sum(axis=0), 1)
        said = np.where(listed, totals, rest)
        logs = log((1 - self.error_rate) * said + self.error_rate * said.mean(axis=0))
        return logs if self.rows is None else logs[self.rows]

    def _by_state(self, by_element: Array) -> Floats:
        """The sum of each state's elements, which are on the first axis."""
        sums = np.zeros((len(self.states), *by_element.shape[1:]))
        if self._are_distinct:
            sums[self.places] = by_element
        else:
            np.add.at(sums, self.places, by_element)
        return sums

    def score_one(self, reading: Any) -> Floats:
        return self.score(reading)

    def sample(self, states: Ints, random: np.random.Generator) -> Array:
        """A Dirichlet draw whose density in each state is that state's likelihood."""
        own = states if self.rows is None else self.rows[states]
        informative = random.random((len(own), 1)) >= self.error_rate
        draws = random.gamma(1.0 + informative * (own[:, None] == np.arange(len(self.states))))
        shares = draws / draws.sum(axis=1, keepdims=True)
        return shares[:, self.places] / np.bincount(self.places)[self.places]  # type: ignore[no-any-return]

    def fit(self, readings: Array, weights: Weights) -> Scores:
        return self

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> Scores:
        states, rows = by_state.variable()
        elements = entry["scores"].texts if "scores" in entry else None
        error_rate = entry["error_rate"].number if "error_rate" in entry else ERROR_RATE
        with entry.follow(["scores"]).blame():
            return cls(states, elements, error_rate=error_rate, rows=rows)

    def to_entry(self, states: Names) -> Tree:
        if self.rows is not None:
            raise ModelError("cannot write scores for one of several variables to a file")
        unusual = {} if self.error_rate == ERROR_RATE else {"error_rate": float(self.error_rate)}
        return {"scores": list(self.elements), **unusual}


def _are_wrong(scores: Floats) -> bool:
    return bool(((scores < 0) | (scores > 1e300)).any())
