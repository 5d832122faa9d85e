"""Moved to `operators` and `matrices`."""

from bayes_filter.inference.matrices import MAX_SQUARED_STATES, Dense, Matrix, from_matrix
from bayes_filter.inference.operators import Chain, Transition

__all__ = ["MAX_SQUARED_STATES", "Chain", "Dense", "Matrix", "Transition", "from_matrix"]
