"""Tables in the model file: lists in declared order, mappings by name, or .npz files."""

import zipfile
from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bayes_filter import probabilities
from bayes_filter.arrays import Floats
from bayes_filter.entries import Entry
from bayes_filter.errors import BayesFilterError, ModelError, listing, quote, within
from bayes_filter.names import Names
from bayes_filter.probabilities import MAX_ENTRIES

MAX_NPZ_BYTES = 16 * MAX_ENTRIES  # unpacked


def cells(entry: Entry, names: Names, what: str = "state") -> dict[int, Entry]:
    """The parts of a list or a mapping, by their place among `names`."""
    if not isinstance(entry.content, dict):
        if len(entry.items) != len(names):
            raise entry.error(
                f"expected {len(names)} entries, one for each {what} ({listing(names, 8)}), "
                f"but got {len(entry.items)}"
            )
        return dict(enumerate(entry.items))
    found = {}
    for key, cell in entry.mapping.items():
        with cell.blame():
            if (place := names.place(key, what)) in found:
                raise ModelError(f"the {what} {quote(names[place])} is repeated")
        found[place] = cell
    return found


def rows(entry: Entry, axes: Sequence[Names], name: str = "") -> Iterator[tuple[str, Entry]]:
    """The name and entry of each row of a table that is nested by these axes, in order."""
    if not axes:
        yield name, entry
        return
    found = cells(entry, axes[0])
    for place, state in enumerate(axes[0]):
        if place not in found:
            raise entry.error(f"the state {quote(state)} has no entry")
        yield from rows(found[place], axes[1:], f"{name}/{state}" if name else state)


def vector(entry: Entry, states: Names, name: str) -> Floats:
    """One distribution over the states."""
    with entry.blame():
        if isinstance(entry.content, str):
            values = _from_file(entry)
        else:
            values = np.zeros(len(states))
            for place, cell in cells(entry, states).items():
                values[place] = cell.number
        return probabilities.distribution(values, len(states), name)


def table(entry: Entry, axes: Sequence[Names], columns: Names, what: str) -> Any:
    """A numpy or scipy table with a distribution over `columns` in each row."""
    shape = int(np.prod([len(axis) for axis in axes])), len(columns)
    if isinstance(entry.content, str):
        with entry.blame():
            whole = (
                probabilities.identity(shape[1]) if entry.text == "identity" else _from_file(entry)
            )
            if isinstance(whole, np.ndarray) and whole.ndim > 2:
                whole = whole.reshape(-1, whole.shape[-1])
            return probabilities.stochastic(whole, shape)

    written = list(entry.content.values()) if isinstance(entry.content, dict) else entry.content
    sizes = {len(row.content) if isinstance(row.content, list) else None for row in written}
    if len(axes) == 1 and shape[0] != shape[1] == len(written) and sizes == {shape[0]}:
        raise entry.error(
            f"the table looks transposed: write a row per state and a column per {what}"
        )
    named = list(rows(entry, axes))
    # Typed arrays become numpy's at once. Lists would hold up other threads while they did.
    values, at_columns, lengths = array("d"), array("q"), array("q")
    for _, row in named:
        found = cells(row, columns, what)
        values.extend(cell.number for cell in found.values())
        at_columns.extend(found)
        lengths.append(len(found))
    at_rows = np.arange(len(named)).repeat(np.asarray(lengths))
    whole = probabilities.from_entries(np.asarray(values), at_rows, np.asarray(at_columns), shape)
    try:
        return probabilities.stochastic(whole, shape, [name for name, _ in named])
    except ModelError as error:
        raise named[int(error.path[0])][1].error(str(error)) from None


def _from_file(entry: Entry) -> Any:
    """`file.npz` holds one array or scipy matrix, and `file.npz:name` picks one of several."""
    stem, suffix, name = entry.text.partition(".npz")
    if not suffix or name[:1] not in ("", ":"):
        raise ModelError(f"expected a list, a mapping or a .npz file, but got {quote(entry.text)}")
    path = entry.path.parent / (stem + suffix)
    try:
        return _read_npz(path, name[1:])
    except BayesFilterError:
        raise
    except zipfile.BadZipFile as error:
        raise ModelError(f"{path} is not a whole .npz file: {error}") from error
    except Exception as error:  # zipfile, its decompressors and numpy each have their own
        raise ModelError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error


def _read_npz(path: Path, name: str) -> Any:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    within(unpacked, MAX_NPZ_BYTES, f"unpacked bytes in {path.name}")
    with np.load(path, allow_pickle=False) as arrays:
        if not name and {"format", "shape", "data"} <= set(arrays.files):
            from scipy.sparse import load_npz

            within(int(arrays["shape"].max()), probabilities.MAX_STATES, "states")
            matrix = load_npz(path)
            if hasattr(matrix, "check_format"):  # bad indices would crash scipy's C code
                matrix.check_format(full_check=True)
            return _real(matrix, path)
        if not arrays.files:
            raise ModelError(f"{path.name} holds no array")
        if name not in arrays.files and (name or len(arrays.files) != 1):
            raise ModelError(f"write {path.name}:NAME, with one of: {listing(arrays.files)}")
        if not isinstance(chosen := arrays[name or arrays.files[0]], np.ndarray):
            raise ModelError(f"{path.name} holds no array; write it with numpy.savez")
        within(chosen.size, MAX_ENTRIES, "entries in a table")
        return _real(chosen, path)


def _real(table: Any, path: Path) -> Any:
    """numpy's eigenvectors and matrix logarithms are often complex in type alone."""
    if table.dtype.kind != "c":
        return table
    if abs(table.imag).max() > 1e-9:
        raise ModelError(f"{path.name} holds complex numbers, which are not probabilities")
    return table.real
