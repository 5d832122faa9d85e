"""Moved to `sequence`."""

from bayes_filter.inference.sequence import viterbi

__all__ = ["viterbi"]
