"""What a bag or a table holds that a model could use."""

import os

from bayes_filter.offline.bags.storage import is_bag
from bayes_filter.offline.inspect.survey import Survey
from bayes_filter.offline.options import Options
from bayes_filter.offline.recordings import existing


def inspect(data: str | os.PathLike[str], options: Options | None = None) -> Survey:
    """Survey the bag or the table at a path. Of a large bag, only a sample is read."""
    path, options = existing(data), options or Options()
    if is_bag(path):
        from bayes_filter.offline.inspect.bags import survey_bag

        return survey_bag(path, options)
    from bayes_filter.offline.inspect.tables import survey_table

    return survey_table(path, options)
