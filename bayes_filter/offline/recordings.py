"""Tables and bags -> readings in steps."""

import os
import warnings
from dataclasses import replace
from pathlib import Path

from bayes_filter.errors import DataError
from bayes_filter.model.inputs import Inputs
from bayes_filter.model.readings import Readings, with_values
from bayes_filter.offline.bags.storage import is_bag
from bayes_filter.offline.options import Options
from bayes_filter.offline.steps import end_to_end

__all__ = ["Options", "is_bag", "read"]


def read(
    path: str | os.PathLike[str], inputs: Inputs, options: Options | None = None
) -> list[Readings]:
    """The sequences in a table or a bag: one, and one more whenever its time starts again."""
    path, options = Path(path), options or Options()
    if not path.exists():
        raise DataError(f"{path}: no such file or folder")
    sequences, earlier = _read(path, inputs, options), []
    if options.rows.start and (options.plotted or options.labels is not None):
        # Seconds count from the start of the whole recording, whatever part of it is wanted.
        before = replace(options, rows=slice(options.rows.start + 1 or None), label=None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            earlier = _read(path, inputs, before)
    return [with_values(inputs, each) for each in end_to_end(sequences, inputs.period, earlier)]


def _read(path: Path, inputs: Inputs, options: Options) -> list[Readings]:
    if is_bag(path):
        from bayes_filter.offline.bags.readings import read_bag

        return read_bag(path, inputs, options)
    from bayes_filter.offline.tables.readings import read_table

    if not (sequences := read_table(path, inputs, options)):
        raise DataError(f"{path} holds no usable reading")
    return sequences
