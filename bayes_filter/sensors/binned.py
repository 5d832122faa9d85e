"""The kind that sorts numbers into bins."""

from __future__ import annotations

from bisect import bisect_right
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Ints
from bayes_filter.entries import Entry, Schema, Tree, setting
from bayes_filter.errors import ModelError
from bayes_filter.names import Names, names
from bayes_filter.probabilities import numbers
from bayes_filter.sensors.kind import ByState, Numeric
from bayes_filter.sensors.tabular import LIKELIHOOD, Tabular
from bayes_filter.sensors.value_types import Plotted


class Binned(Tabular, Numeric):
    """Reads numbers into bins. An edge belongs to the bin above it."""

    keys = ("bins",)
    schema: ClassVar[Schema] = {
        "bins": setting("array", "Rising edges. An edge belongs to the bin above it."),
        "likelihood": LIKELIHOOD,
    }

    def __init__(self, bins: ArrayLike, likelihood: ArrayLike) -> None:
        """`bins` are the rising edges. `likelihood` is states × (edges + 1)."""
        self.bins = edges = numbers(bins)
        if edges.ndim != 1 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
            raise ModelError("bin edges must be finite and rising", "bins")
        self._edges = tuple(edges.tolist())
        super().__init__(names(len(edges) + 1), likelihood)

    def column(self, readings: Any) -> Any:
        if type(readings) is float:  # a live step's, for which numpy is several times slower
            return bisect_right(self._edges, readings)
        return self.bins.searchsorted(readings, "right")

    def typical(self, columns: Ints) -> Array:
        """The middle of each bin. The two outer bins are taken to be about as wide as the rest."""
        edges = self.bins if len(self.bins) else np.zeros(1)
        margin = np.ptp(edges) / len(edges) or abs(edges[0]) or 1.0
        bounds = np.concatenate([[edges[0] - margin], edges, [edges[-1] + margin]])
        return ((bounds[:-1] + bounds[1:]) / 2)[columns]  # type: ignore[no-any-return]

    @classmethod
    def blank(cls, size: int, bins: ArrayLike = ()) -> Binned:
        width = np.size(bins) + 1
        return cls(bins, np.full((size, width), 1 / width))

    @property
    def settings(self) -> dict[str, Any]:
        return {"bins": self.bins.tolist()} if len(self.bins) else {}

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> Binned:
        edges = entry["bins"].numbers
        return cls(edges, by_state.table(entry["likelihood"], names(len(edges) + 1), "bin"))

    @classmethod
    def settings_in(cls, entry: Entry) -> dict[str, Any]:
        return cls.blank(1, entry["bins"].numbers).settings

    def to_entry(self, states: Names) -> Tree:
        return {"bins": self.bins.tolist()} | super().to_entry(states)

    @property
    def summary(self) -> str:
        return "constant" if self.is_constant else f"{len(self.values)} bins"

    def plotted(self, readings: Array) -> Plotted:
        return Plotted(readings, edges=self.bins.tolist())

    def _column_phrase(self, column: int) -> str:
        return f"in bin {column}"
