"""Where a message type's definition comes from: the bag, the user's files, or a ROS."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

from bayes_filter.errors import DataError, ModelError, quote, unknown
from bayes_filter.files import find_installed
from bayes_filter.frozen import lazy
from bayes_filter.messages.paths import Describe, Member

Definition = tuple[list[Any], list[Any]]  # a type's constants and fields, as rosbags has them
Definitions = Mapping[str, Definition]  # by the type's name

# The parts between the `---` lines of each kind of file.
_PARTS = {"srv": ("_Request", "_Response"), "action": ("_Goal", "_Result", "_Feedback")}
_HEADING = re.compile(r"^={80}\s*\n(MSG|IDL|SRV|ACTION): *(\S+)[ \t]*$", re.MULTILINE)
_GOAL_ID = "goal_id", (Nodetype.NAME, "unique_identifier_msgs/msg/UUID")


def interface_of(name: str) -> str:
    """The name of the file that defines a type: `a/srv/Add_Event` -> `a/srv/Add`."""
    folder, _, own = name.rpartition("/")
    return name if folder.endswith("/msg") else f"{folder}/{own.partition('_')[0]}"


def _parse_bundle(text: str, name: str) -> Definitions:
    """A definition as a bag holds it: the type's file and those that it needs, under headings.

    The bag also says which language that is, but rosbag2 writes `unknown` over good ones.
    """
    first, *rest = _HEADING.split(text.replace("\r\n", "\n"))
    kind = "idl" if re.search(r"^\s*module\s+\w+\s*{", first, re.MULTILINE) else None
    found = dict(_parse(first, name, kind)) if first.strip() else {}
    for kind, part_name, part in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        found |= _parse(part, part_name, kind.lower())
    return found


def _parse(text: str, name: str, kind: str | None = None) -> Definitions:
    """One file, which defines the type `name`. `kind` is its suffix, if the name does not tell."""
    if kind == "idl":
        return get_types_from_idl(re.sub(r"(?m)^\s*#.*$", "", text))  # #include and its guards
    package, *_, own = name.split("/")
    pieces = re.split(r"(?m)^\s*---+\s*$", text)
    for folder, endings in _PARTS.items():
        if len(pieces) == len(endings):
            base = f"{package}/{folder}/{own.partition('_')[0]}"
            return {
                base + ending: _message(piece, package)
                for ending, piece in zip(endings, pieces, strict=True)
            }
    return {name if name.count("/") == 2 else f"{package}/msg/{own}": _message(text, package)}


@lru_cache(maxsize=1024)  # Parsing is slow, and most types hold the same few others.
def _message(text: str, package: str) -> Definition:
    """Under any name in the package's `msg`, where the types that it names alone are found."""
    (definition,) = get_types_from_msg(text + "\n", f"{package}/msg/Any").values()
    return definition


def _generated(name: str) -> Definition | None:
    """A type that ROS generates around the parts of a service or an action, and no file defines."""
    base, _, role = name.rpartition("_")
    action, _, service = base.rpartition("_")
    fields: list[Any]
    if "/msg/" in name:
        return None
    if role == "Event":
        fields = [("info", (Nodetype.NAME, "service_msgs/msg/ServiceEventInfo"))]
        for part in "Request", "Response":
            at_most_one = Nodetype.SEQUENCE, ((Nodetype.NAME, f"{base}_{part}"), 1)
            fields.append((part.lower(), at_most_one))
    elif role == "FeedbackMessage":
        fields = [_GOAL_ID, ("feedback", (Nodetype.NAME, f"{base}_Feedback"))]
    elif (service, role) == ("SendGoal", "Request"):
        fields = [_GOAL_ID, ("goal", (Nodetype.NAME, f"{action}_Goal"))]
    elif (service, role) == ("SendGoal", "Response"):
        stamp = "stamp", (Nodetype.NAME, "builtin_interfaces/msg/Time")
        fields = [("accepted", (Nodetype.BASE, ("bool", 0))), stamp]
    elif (service, role) == ("GetResult", "Request"):
        fields = [_GOAL_ID]
    elif (service, role) == ("GetResult", "Response"):
        result = "result", (Nodetype.NAME, f"{action}_Result")
        fields = [("status", (Nodetype.BASE, ("int8", 0))), result]
    else:
        return None
    return [], fields


_NEWEST = "kilted"
_SUFFIXES = (".idl", ".msg", ".srv", ".action")


class TypeFiles:
    """The user's definition files. Each is read only when needed, so no other is in the way."""

    def __init__(self, places: Sequence[Path] = ()) -> None:
        self._places = places

    @lazy
    def _paths(self) -> list[Path]:
        paths = []
        for place in self._places:
            inside = [place] if place.is_file() else sorted(place.rglob("*"))
            if not (found := [path for path in inside if path.suffix in _SUFFIXES]):
                raise DataError(f"{place}: no .msg, .srv, .action or .idl files there")
            paths += found
        return paths

    def find(self, name: str, *, anywhere: bool = False) -> Definition | None:
        """From PACKAGE/msg/NAME.msg or PACKAGE/NAME.msg; with `anywhere`, from the one NAME.msg."""
        package, kind, own = interface_of(name).split("/")
        named = [p for p in self._paths if p.stem == own and p.suffix in (f".{kind}", ".idl")]
        if anywhere and len(named) == 1:
            return _read(named[0], name)
        for path in reversed(named):
            folder = path.absolute().parent
            if package == (folder.parent if folder.name == kind else folder).name:
                return _read(path, name)
        return None


def describer(definitions: Definitions) -> Describe:
    return lambda name: _members(definitions[name])


def known_definitions(name: str) -> Definitions | None:
    """With no bag to go by. None if its package is unknown, so that it may still be right."""
    with suppress(DataError):
        return _needed(name, {}, TypeFiles(), None)
    folder = name.rpartition("/")[0] + "/"
    if siblings := [each for each in _distribution(_NEWEST) if each.startswith(folder)]:
        raise ModelError(unknown("message type", name, siblings))
    return None


def typestores(name: str, recorded: str | None, files: TypeFiles) -> Iterator[Typestore]:
    """Stores that may decode a type, likeliest first. `recorded` is the bag's own definition."""
    sources: list[Definitions] = [{}]
    with suppress(TypesysError, ValueError):  # The type may be known all the same.
        if recorded and recorded.strip():
            sources.insert(0, _parse_bundle(recorded, name))
        elif recorded is not None:  # It has no fields, unless a file or ROS knows better.
            sources.append(_parse("", name))
    tried: list[Definitions] = []
    missing = []
    for own, distribution in product(sources, ("jazzy", "humble", "kilted", "foxy")):
        try:
            definitions = _needed(name, own, files, distribution)
        except DataError as error:
            missing.append(error)
            continue
        if definitions not in tried:
            tried.append(definitions)
            store = get_typestore(Stores.EMPTY)
            try:
                store.register(definitions)
            except SyntaxError:  # rosbags makes Python of it, which fails if the text is damaged
                continue
            yield store
    if not tried:
        raise missing[0]


def _needed(
    name: str, own: Definitions, files: TypeFiles, distribution: str | None
) -> dict[str, Definition]:
    """A type's definition, and those of all that it holds."""
    found: dict[str, Definition] = {}
    waiting = [name]
    while waiting:
        if (each := waiting.pop()) not in found:
            found[each] = own.get(each) or _look_up(each, files, distribution)
            waiting += [part.type for part in _members(found[each]).values() if "/" in part.type]
    return found


def _look_up(name: str, files: TypeFiles, distribution: str | None) -> Definition:
    if name.count("/") != 2:
        raise DataError(f"{quote(name)} is not the name of a ROS message type")
    if definition := (
        _generated(name)
        or files.find(name)
        or (_distribution(distribution).get(name) if distribution else None)
        or _installed(name)
        or _distribution(_NEWEST).get(name)
        or files.find(name, anywhere=True)
    ):
        return definition
    raise DataError(
        f"the bag holds no definition of {name} that can be read; "
        f"source its workspace, or point to its .{name.split('/')[1]} files with --types"
    )


@cache
def _distribution(name: str) -> Definitions:
    return get_typestore(Stores(f"ros2_{name}")).fielddefs


def _installed(name: str) -> Definition | None:
    base = interface_of(name)
    path = find_installed(f"{base}.{name.split('/')[1]}") or find_installed(f"{base}.idl")
    return _read(path, name) if path else None


def _read(path: Path, name: str) -> Definition | None:
    text = path.read_text(encoding="utf-8-sig", errors="replace")  # Only comments suffer.
    try:
        return _parse(text, interface_of(name), path.suffix[1:]).get(name)
    except TypesysError:
        raise DataError(f"{path} is not a {path.suffix} file in UTF-8 that can be read") from None


def _members(definition: Definition) -> dict[str, Member]:
    members = {}
    for name, (node, detail) in definition[1]:
        is_array = node in (Nodetype.ARRAY, Nodetype.SEQUENCE)
        if is_array:
            node, detail = detail[0]
        members[name] = Member(detail if node == Nodetype.NAME else detail[0], is_array)
    return members
