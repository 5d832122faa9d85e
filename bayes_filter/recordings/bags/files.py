"""Open a bag's files, in order of time, and say what is missing from them."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import zstandard

from bayes_filter.errors import BayesFilterError, DataError
from bayes_filter.recordings.storage import Storage, open_storage
from bayes_filter.recordings.storage.folder import BagFiles, uncompressed


class File(NamedTuple):
    path: Path
    storage: Storage


def open_files(found: BagFiles, stack: ExitStack) -> list[File]:
    """A file that cannot be opened is left out if another can: a crash may leave an empty one."""
    files, errors = [], []
    for path in found.paths:
        try:
            with reading(path):
                storage = stack.enter_context(open_storage(_decompressed(path, stack)))
        except DataError as error:
            errors.append(error)
            continue
        files.append(File(path, storage))
        if storage.damage:
            whole = f"{sum(storage.counts.values()):,} whole messages"
            warnings.warn(f"{path} {storage.damage}: read as far as its {whole}", stacklevel=2)
    if not files:
        raise errors[0]
    for problem in errors:
        warnings.warn(f"{problem}; it is left out", stacklevel=2)
    return files if found.in_order else _in_order(files)


def _decompressed(path: Path, stack: ExitStack) -> Path:
    if uncompressed(path.name) == path.name:
        return path
    plain = Path(stack.enter_context(TemporaryDirectory()), uncompressed(path.name))
    with path.open("rb") as source, plain.open("wb") as target:
        zstandard.ZstdDecompressor().copy_stream(source, target)
    return plain


def _in_order(files: list[File]) -> list[File]:
    """By time, as names sort `_10` before `_2`. Two copies of one recording would count twice."""
    files = sorted(files, key=lambda file: file.storage.span)
    heard = [{each.topic for each, count in file.storage.counts.items() if count} for file in files]
    for (one, topics), (other, others) in pairwise(zip(files, heard, strict=True)):
        # Parts may overlap a little where they meet, so each is judged by its middle.
        (first, last), (other_first, other_last) = one.storage.span, other.storage.span
        overlap = 2 * other_first <= first + last and other_first + other_last <= 2 * last
        if overlap and topics & others:
            raise DataError(
                f"{one.path} and {other.path.name} cover the same time, so they are not parts "
                "of one recording; give each file on its own"
            )
    return files


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file's content into an error that names the file."""
    try:
        yield
    except (BayesFilterError, OSError, ImportError, Warning):
        raise
    except Exception as error:  # Each format's library has errors of its own, and passes on others.
        detail = str(error) or type(error).__name__
        raise DataError(f"{path} is damaged or cut off: {detail}") from error
