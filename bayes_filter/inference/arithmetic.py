"""Moved to `evidence`."""

from bayes_filter.inference.evidence import Impossible

__all__ = ["Impossible"]
