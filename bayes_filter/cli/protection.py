"""No command writes over what it reads."""

import argparse
from pathlib import Path

from bayes_filter.errors import DataError
from bayes_filter.modelfile.loading import locate


def protect_inputs(arguments: argparse.Namespace, *more: Path) -> None:
    """Refuse an output that is one of the usual inputs or of `more`, or a file of such a bag."""
    given = vars(arguments)
    models = [locate(given[name]) for name in ("model", "start") if given.get(name)]
    types = filter(Path.is_file, given.get("types", ()))
    paths = *models, *given.get("data", ()), *given.get("labels", ()), *types, *more
    inputs = {path.resolve() for path in paths}
    for output in filter(None, map(given.get, ("output", "plot", "skeleton"))):
        if output.is_file() and inputs & {output.resolve(), output.resolve().parent}:
            raise DataError(f"{output} is an input; write to another file")
