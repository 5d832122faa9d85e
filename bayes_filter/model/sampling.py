"""Sample states and readings from a model."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.model.inputs import ACTION
from bayes_filter.model.model import Model
from bayes_filter.sensors import Binned, Gaussian, Kind, Scores, Tabular, Text

_BLOCK = 50_000
_WORDS = 5  # in a sampled text


class _Rows:
    """Draws a column from any row of a table of probabilities."""

    def __init__(self, table: Any) -> None:
        table = csr_matrix(table)
        totals = np.append(0.0, table.data.cumsum())
        self._totals, self._starts, self._columns = (
            totals.data,
            table.indptr.data,
            table.indices.data,
        )

    def draw(self, row: int, chance: float) -> int:
        first, stop = self._starts[row], self._starts[row + 1]
        entry = bisect_right(self._totals, self._totals[first] + chance, first + 1, stop) - 1
        return int(self._columns[entry])

    def draw_all(self, rows: Ints, random: np.random.Generator) -> Ints:
        return np.array(list(map(self.draw, rows.tolist(), random.random(len(rows)).tolist())))


def sample(model: Model, steps: int, seed: int | None) -> Iterator[tuple[Ints, dict[str, Array]]]:
    """Blocks of states, with each channel's final values. Actions are drawn evenly."""
    random = np.random.default_rng(seed)
    prior = _Rows(model.prior[None])
    state = prior.draw(0, random.random())
    moves = []
    if model.transition is not None:
        moves = [
            _Rows(each.matrix) for each in model.dynamics.by_action or [model.dynamics.default]
        ]
    for done in range(0, steps, _BLOCK):
        count = min(_BLOCK, steps - done)
        if moves:
            actions = random.integers(len(moves), size=count)
            draws = zip(actions.tolist(), random.random(count).tolist(), strict=True)
            states = np.array([state := moves[action].draw(state, p) for action, p in draws])
        else:
            states = prior.draw_all(np.zeros(count, np.int64), random)
        values = {name: _readings(s.kind, states, random) for name, s in model.sensors.items()}
        if model.actions:
            values[ACTION] = _values(model.actions.kind, actions)
        yield states, values


def _readings(kind: Kind, states: Ints, random: np.random.Generator) -> Array:
    if isinstance(kind, Tabular):
        return _values(kind, _Rows(kind.likelihood).draw_all(states, random))
    if isinstance(kind, Gaussian):
        return random.normal(kind.mean[states], kind.std[states])
    if isinstance(kind, Scores):
        return _scores(kind, states, random)
    assert isinstance(kind, Text)
    words, chances = np.array(kind.words, object), kind.chances()
    if kind.documents is None:
        chosen = _Rows(chances).draw_all(states.repeat(_WORDS), random).reshape(-1, _WORDS)
    else:
        chosen = (random.random(len(words)) < chances[state] for state in states)  # type: ignore[assignment]
    return np.array([" ".join(words[each]) or "." for each in chosen], object)


def _values(kind: Tabular, columns: Ints) -> Array:
    if not isinstance(kind, Binned):
        return np.array([kind.values[column] for column in columns.tolist()], object)
    edges = kind.bins if len(kind.bins) else np.zeros(1)
    margin = np.ptp(edges) / len(edges) or abs(edges[0]) or 1.0
    bounds = np.concatenate([[edges[0] - margin], edges, [edges[-1] + margin]])
    return ((bounds[:-1] + bounds[1:]) / 2)[columns]  # type: ignore[no-any-return]


def _scores(kind: Scores, states: Ints, random: np.random.Generator) -> Floats:
    """A Dirichlet draw whose density in each state is that state's own score."""
    own = states if kind.rows is None else kind.rows[states]
    weights = random.gamma(1.0 + (own[:, None] == np.arange(len(kind.states))))
    shares = weights / weights.sum(axis=1, keepdims=True)
    return shares[:, kind.places] / np.bincount(kind.places)[kind.places]  # type: ignore[no-any-return]
