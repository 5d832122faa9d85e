"""Moved to `tables.layout`."""

from bayes_filter.recordings.tables.layout import simplify

__all__ = ["simplify"]
