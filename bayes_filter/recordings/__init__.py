"""Tables and bags -> readings in steps."""

import os
from pathlib import Path

from bayes_filter.errors import DataError
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Readings
from bayes_filter.recordings.bag_files import is_bag
from bayes_filter.recordings.options import Options

__all__ = ["Options", "is_bag", "read"]


def read(
    path: str | os.PathLike[str], inputs: Inputs, options: Options | None = None
) -> list[Readings]:
    """The sequences in a table or a bag: one, and one more whenever its time starts again."""
    path, options = Path(path), options or Options()
    if not path.exists():
        raise DataError(f"{path}: no such file or folder")
    if is_bag(path):
        from bayes_filter.recordings.bag_readings import read_bag

        return read_bag(path, inputs, options)
    from bayes_filter.recordings.table_readings import read_table

    return read_table(path, inputs, options)
