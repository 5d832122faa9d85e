"""Check that tables hold probabilities, and build transitions from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import ModelError, quote, within
from bayes_filter.inference.transitions import MAX_SQUARED_STATES, Matrix, from_matrix
from bayes_filter.names import Names

MAX_STATES = 4_000_000
MAX_ENTRIES = 50_000_000  # of one table; a sparse one counts those that are not zero
NEGLIGIBLE = 1e-30  # a probability below this acts as a zero
_TOLERANCE = 0.01 + 1e-12
_TRANSPOSED = "the table looks transposed: write one row per state, each summing to 1"


def numbers(values: Any) -> Floats:
    try:
        return np.array(values, dtype=float)
    except (TypeError, ValueError):
        raise ModelError("expected numbers, in rows of equal length") from None


def stochastic(table: Any, shape: tuple[int | None, int], rows: Sequence[str] | None = None) -> Any:
    """A numpy or scipy table with each row rescaled to sum to 1. An error's path is its row."""
    sparse = hasattr(table, "tocsr")
    table = table.tocsr().astype(float) if sparse else numbers(table)
    if table.ndim != 2:
        raise ModelError("expected a table: a list of rows")
    wanted = (shape[0] or table.shape[0], shape[1])
    if table.shape != wanted:
        hint = f"; {_TRANSPOSED}" if table.shape == wanted[::-1] else ""
        raise ModelError(
            f"expected {wanted[0]} rows of {wanted[1]}, "
            f"but got {table.shape[0]} of {table.shape[1]}{hint}"
        )
    values = table.data if sparse else table
    within(values.size, MAX_ENTRIES, "entries in a table")

    def fail(row: int, problem: str) -> ModelError:
        return ModelError(f"row {rows[row] if rows else row!r} {problem}", row)

    if (wrong := np.flatnonzero(~((values >= 0) & (values <= 1 + _TOLERANCE)))).size:
        row = table.indptr.searchsorted(wrong[0], "right") - 1 if sparse else wrong[0] // wanted[1]
        raise fail(int(row), f"holds {values.flat[wrong[0]]:g}, which is not a probability")
    sums = np.asarray(table.sum(axis=1)).ravel()
    if (wrong := np.flatnonzero(abs(sums - 1) > _TOLERANCE)).size:
        transposed = (abs(np.asarray(table.sum(axis=0)) - 1) <= _TOLERANCE).all()
        hint = f"; the columns do, so {_TRANSPOSED}" if transposed else ""
        raise fail(int(wrong[0]), f"sums to {sums[wrong[0]]:.6g}, not 1{hint}")
    # Leaving rounding alone lets a saved model come back bit for bit.
    sums[abs(sums - 1) < 1e-15] = 1.0
    if not sparse:
        return table / sums[:, None]
    table.data /= sums.repeat(np.diff(table.indptr))
    table.eliminate_zeros()
    return table


def distribution(values: Any, size: int, name: str) -> Floats:
    row = numbers(values)
    if row.shape != (size,):
        raise ModelError(f"the {name} needs {size} probabilities, but has {row.size}")
    try:
        return stochastic(row[None], (1, size), [name])[0]  # type: ignore[no-any-return]
    except ModelError as error:
        raise ModelError(str(error).replace(f"row {name!r}", f"the {name}")) from None


def in_order(row: Any, states: Names) -> Any:
    """A mapping by state as a list, with 0 for what it leaves out. Anything else stays as it is."""
    if not isinstance(row, Mapping):
        return row
    listed = [0.0] * len(states)
    for state, value in row.items():
        listed[states.place(state)] = value
    return listed


def from_entries(values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> Any:
    """A table from its entries: numpy while it is small, since scipy is slow to load."""
    if shape[0] * shape[1] > 1 << 16:
        from scipy.sparse import csr_matrix

        return csr_matrix((values, (rows, columns)), shape=shape)
    table = np.zeros(shape)
    table[rows, columns] = values
    return table


def dense(table: Any) -> Floats:
    within(table.shape[0] * table.shape[1], MAX_ENTRIES, "entries in a table")
    return table.toarray() if hasattr(table, "toarray") else table  # type: ignore[no-any-return]


def identity(size: int) -> Any:
    return from_entries(np.ones(size), np.arange(size), np.arange(size), (size, size))


def is_identity(table: Any) -> bool:
    """Whether a T, in which each row sums to 1, never changes the state."""
    if isinstance(table, str):
        return table == "identity"
    return bool((table.diagonal() == 1).all()) and len(table.nonzero()[0]) == table.shape[0]


def transition(table: Any, states: Names) -> Matrix:
    if isinstance(table, Mapping):
        if missing := set(range(len(states))) - set(map(states.place, table)):
            raise ModelError(f"the state {quote(states[min(missing)])} has no entry")
        table = [in_order(row, states) for row in in_order(table, states)]
    if isinstance(table, str) and table == "identity":
        table = identity(len(states))
    return from_matrix(stochastic(table, (len(states), len(states)), states))


def from_dwell(seconds: Floats, period: float) -> Floats:
    """T for states that last this long on average, and then lead equally to the others."""
    from scipy.linalg import expm

    size = len(seconds)
    within(size, MAX_SQUARED_STATES, "states with 'dwell'")
    if size == 1:
        return np.ones((1, 1))
    leaving = period / seconds
    rates = np.repeat(leaving[:, None] / (size - 1), size, axis=1)
    np.fill_diagonal(rates, -leaving)
    return np.maximum(expm(rates), 0.0)  # type: ignore[no-any-return]
