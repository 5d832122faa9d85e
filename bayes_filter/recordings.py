"""How a recording is to be read, for the functions that take one."""

from bayes_filter.offline.options import Options

__all__ = ["Options"]
