"""Read a table or a bag into steps, as `replay` does."""

from bayes_filter.offline.options import Options
from bayes_filter.offline.recordings import read

__all__ = ["Options", "read"]
