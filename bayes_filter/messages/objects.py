"""A message about tracked objects -> each object's id and reading."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError, listing, quote
from bayes_filter.expressions.parser import EVERY
from bayes_filter.expressions.statistics import NothingThere
from bayes_filter.messages.adapter import Read, Warn, all_nan
from bayes_filter.messages.fields import value_reader
from bayes_filter.messages.paths import Describe, FieldPath, getter
from bayes_filter.messages.selection import MessageTypes, Selection
from bayes_filter.messages.source import Source
from bayes_filter.names import Names, text_of

_UUIDS = ("unique_identifier_msgs/msg/UUID", "uuid_msgs/msg/UniqueID")  # ROS 2's and ROS 1's
_BYTES = ("uint8", "octet", "byte", "char")
_MOST_KEYS = 4096  # that are remembered
_ENOUGH_MISSES = 10  # messages with no known key, to suspect that the detector has other names

ReadEach = Callable[[list[Any]], Any]  # the elements -> something for each of them


def object_reader(
    source: Source, message_type: str, describe: Describe, keys: Names | None = None, **options: Any
) -> Callable[[Any], tuple[list[str], Any]]:
    """A function that gives a message's ids and a value for each, or raises `BadReading`.

    Each element of the array `source.each` is one object; with no `each`, the message is. The
    values are a list of what `value_reader` would give for each element, which takes the
    `options`. One that cannot be read has its `BadReading` there, so that it costs no other.

    For a source with a `key`, give the `keys` that matter. The values are then an array of shape
    (objects, keys), with the greatest value under each key, and NaN where there is none.
    """
    types = MessageTypes(source, describe)
    elements, element_type = _element_reader(types, message_type)
    ids = _id_reader(types, element_type)
    read_one = value_reader(source, element_type, describe, **options)  # which checks the field
    if source.key and keys is not None:
        values = _table_reader(types, element_type, keys, options.get("warn"))
    else:
        values = _each_on_its_own(read_one)

    def read(message: Any) -> tuple[list[str], Any]:
        found = elements(message)
        return ids(found), values(found)

    return read


def _element_reader(types: MessageTypes, message_type: str) -> tuple[Read, str]:
    if not (each := types.source.each):
        return lambda message: [message], message_type
    path = _path(types, "each", each, message_type)
    if not (path.is_several and path.is_message):
        raise ModelError(f"each: {quote(each)} must be an array of messages", "each")
    selection = Selection(path, types)
    return lambda message: selection.across([message])[-1], path.type


def _path(types: MessageTypes, key: str, text: str, message_type: str) -> FieldPath:
    try:
        return types.path(text, message_type)
    except ModelError as error:
        raise ModelError(f"{key}: {error}", key) from None


def _id_reader(types: MessageTypes, element_type: str) -> ReadEach:
    if not (text := types.source.id):
        raise ModelError("'each' needs an 'id', which is the field that names an object", "each")
    path = _path(types, "id", text, element_type)
    if path.type in _UUIDS and not path.is_several:
        path = _path(types, "id", f"{text}.uuid", element_type)
    is_bytes = path.type in _BYTES and path.parts[-1].pick == EVERY
    picks = [part.pick for part in (path.parts[:-1] if is_bytes else path.parts)]
    if path.is_message or any(isinstance(pick, slice) for pick in picks):
        raise ModelError(f"id: {quote(text)} must be a number, a string or a UUID", "id")
    selection, get = Selection(path, types), getter(path.attributes)
    as_text = _uuid_text if is_bytes else _number_text if path.is_number else str
    if not any(pick is not None for pick in picks) and not path.is_byte:
        return lambda elements: list(map(as_text, map(get, elements)))

    def one(element: Any) -> str:
        try:
            return as_text(selection.listed(element) if is_bytes else selection.one(element))
        except (BadReading, NothingThere):
            return ""

    return lambda elements: list(map(one, elements))


def _number_text(number: Any) -> str:
    if isinstance(number, int | np.integer):
        return text_of(number)
    if number != number:
        return ""
    return str(int(number) if float(number).is_integer() else number)


def _uuid_text(octets: Any) -> str:
    """Sixteen bytes as a UUID is written, and any other number of them in hexadecimal."""
    text = bytes(octets).hex()
    if len(text) != 32:
        return text
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:]}"


def _each_on_its_own(read: Read) -> ReadEach:
    def value(element: Any) -> Any:
        try:
            return read(element)
        except BadReading as error:
            return error

    return lambda elements: list(map(value, elements))


def _table_reader(
    types: MessageTypes, element_type: str, keys: Names, warn: Warn | None
) -> ReadEach:
    """Reads all the elements together, which is several times as fast as one by one."""
    source, width = types.source, len(keys) + 1  # the last column takes the other keys
    path = types.path(source.path, element_type)
    selection = Selection(path, types, where=source.where, key=source.key)
    columns_by_key = _Columns(keys)

    def table(elements: list[Any]) -> Floats:
        rows, names, values = selection.across(elements)
        columns = np.fromiter(map(columns_by_key.__getitem__, names), int, len(names))
        if warn and len(names) and not columns_by_key.has_matched:
            columns_by_key.misses += 1
            if columns_by_key.misses >= _ENOUGH_MISSES:
                problem = f"has never been one of {listing(keys)}, so no object has a filter"
                warn("no key", f"{source.key!r}, such as {quote(names[0])}, {problem}")
        cells, numbers = np.asarray(rows, int) * width + columns, np.fromiter(values, float)
        if len(numbers) and all_nan(numbers):  # a broken detector must not look like no object
            raise selection.field.not_a_number()
        best = np.full(len(elements) * width, np.nan)
        best[cells] = numbers
        if (lost := best[cells] != numbers).any():  # a key came twice; this is the slow way
            np.fmax.at(best, cells[lost], numbers[lost])
        return best.reshape(-1, width)[:, :-1]

    return table


class _Columns(dict[Any, int]):
    """The column of each key that has come up. One that is not among `keys` comes after them."""

    def __init__(self, keys: Names) -> None:
        self._keys = keys
        self.has_matched = False
        self.misses = 0  # messages that came before any match

    def __missing__(self, key: Any) -> int:
        if len(self) >= _MOST_KEYS:
            self.clear()
        column = self._keys.find(key)
        self.has_matched |= column is not None
        return self.setdefault(key, len(self._keys) if column is None else column)
