"""Message definitions for a bag: its own, the user's, or a ROS distribution's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, MessageDefinitionFormat, Nodetype
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from bayes_filter.errors import DataError, ModelError, unknown
from bayes_filter.files import find_installed
from bayes_filter.signals.fields import Describe, Member

Definitions = Mapping[str, Any]
_NEWEST = "kilted"
_IDL_BREAK = "=" * 80 + "\nIDL: "


@cache
def _distribution(name: str) -> Definitions:
    return get_typestore(Stores(f"ros2_{name}")).fielddefs


def _members(definition: Any) -> dict[str, Member]:
    members = {}
    for name, (node, detail) in definition[1]:
        is_array = node in (Nodetype.ARRAY, Nodetype.SEQUENCE)
        if is_array:
            node, detail = detail[0]
        members[name] = Member(detail if node == Nodetype.NAME else detail[0], is_array)
    return members


def describer(definitions: Definitions) -> Describe:
    return lambda name: _members(definitions[name])


def known_definitions(name: str) -> Definitions | None:
    """With no bag to go by. None if its package is unknown, so that it may still be right."""
    with suppress(DataError):
        return _needed(name, {}, None)
    package = name.partition("/")[0] + "/"
    if siblings := [each for each in _distribution(_NEWEST) if each.startswith(package)]:
        raise ModelError(unknown("message type", name, siblings))
    return None


def typestores(connection: Connection, folders: Sequence[Path]) -> Iterator[Typestore]:
    """Stores that may decode a topic, likeliest first. Old bags do not name theirs."""
    name = connection.msgtype
    try:
        own = {**_from_files(folders), **_embedded(connection)}
        for distribution in "jazzy", "humble", "kilted", "foxy":
            store = get_typestore(Stores.EMPTY)
            store.register(_needed(name, own, distribution))
            yield store
    except TypesysError as error:
        raise DataError(f"cannot read the definition of {name}: {error}") from error


def _needed(name: str, own: Definitions, distribution: str | None) -> dict[str, Any]:
    """A type's definition, and those of all that it holds."""
    found: dict[str, Any] = {}
    waiting, shipped = [name], _distribution(distribution) if distribution else {}
    while waiting:
        if (each := waiting.pop()) in found:
            continue
        found[each] = own.get(each) or shipped.get(each) or _installed(each)
        waiting += [kind for kind, _ in _members(found[each]).values() if "/" in kind]
    return found


def _installed(name: str) -> Any:
    if path := find_installed(f"{name}.msg"):
        return _from_files([path])[name]
    if name in _distribution(_NEWEST):
        return _distribution(_NEWEST)[name]
    raise DataError(
        f"the bag holds no definition of {name}; "
        "source its workspace, or point to its .msg files with --types"
    )


def _embedded(connection: Connection) -> Definitions:
    text = connection.msgdef.data
    if not text.strip():
        return {}
    if connection.msgdef.format == MessageDefinitionFormat.MSG:
        return get_types_from_msg(text, connection.msgtype)
    pieces = [piece.partition("\n")[2] for piece in text.split(_IDL_BREAK)[1:]] or [text]
    return {name: kind for piece in pieces for name, kind in get_types_from_idl(piece).items()}


def _from_files(places: Iterable[Path]) -> Definitions:
    """Each file is named by where it lies: PACKAGE/msg/NAME.msg."""
    definitions: dict[str, Any] = {}
    for place in places:
        if not (files := [place] if place.is_file() else sorted(place.rglob("*.msg"))):
            raise DataError(f"{place}: no .msg files there")
        for path in files:
            folder = path.absolute().parent
            package = folder.parent.name if folder.name == "msg" else folder.name
            text = path.read_text(encoding="utf-8-sig", errors="replace")  # only comments suffer
            definitions |= get_types_from_msg(text, f"{package}/msg/{path.stem}")
    return definitions
