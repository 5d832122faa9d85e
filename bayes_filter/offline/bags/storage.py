"""Which files make up a bag, and what each holds: topics, and messages still as bytes.

A new format is one module with an `open_file`, and one line in `FORMATS`. No format writes to its
file or beside it. One that finds the end missing gives the whole messages, and says so. A bag may
have more files than a process can hold open, so a file is open only while it is being read.
"""

import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from importlib import import_module
from itertools import pairwise
from pathlib import Path, PureWindowsPath
from typing import NamedTuple, Protocol

import yaml

from bayes_filter.errors import DataError, listing

# A file's suffix -> the module that reads it, which is imported only then.
FORMATS = {".db3": "sqlite_file", ".mcap": "mcap_file", ".bag": "ros1_file", ".active": "ros1_file"}


class Stream(NamedTuple):
    """The messages of one type on one topic."""

    topic: str
    type: str
    encoding: str  # of the messages: cdr, ros1, or one that cannot be read, such as json
    definition: str | None  # the type's, if the recorder stored it


Record = tuple[Stream, int, bytes]  # a message: its stream, receive time and content


class Storage(Protocol):
    counts: Mapping[Stream, int]
    span: tuple[int, int]  # the first and last receive times, in nanoseconds
    damage: str | None  # why messages may be missing, as the rest of a sentence about the file

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        """In order of receive time. With `every`, about one run of messages in that many."""


def counts_by_stream(streams: Mapping[int, Stream], counts: Mapping[int, int]) -> Counter[Stream]:
    """Both are by the file's own numbers, of which a stream has one for each publisher."""
    totals: Counter[Stream] = Counter()
    for number, stream in streams.items():
        totals[stream] += counts.get(number, 0)
    return totals


def stored_definition(text: str, language: str) -> str | None:
    """An empty text defines a type with no fields, unless the recorder names no language for it."""
    return text if text.strip() or language in ("ros1msg", "ros2msg") else None


def open_storage(path: Path) -> AbstractContextManager[Storage]:
    module = import_module(f"{__package__}.{FORMATS[path.suffix.lower()]}")
    return module.open_file(path)  # type: ignore[no-any-return]


METADATA = "metadata.yaml"
COMPRESSED = (".zstd", ".zst")


class BagFiles(NamedTuple):
    paths: list[Path]
    in_order: bool = True  # False where no metadata says which comes first
    counts: Counter[str] | None = None  # each topic's messages, as the metadata has it


def is_bag(path: str | os.PathLike[str]) -> bool:
    path = Path(path)
    return path.is_dir() or path.name == METADATA or _is_storage(path)


def uncompressed(name: str) -> str:
    """`run_0.db3.zstd` -> `run_0.db3`."""
    return Path(name).stem if name.lower().endswith(COMPRESSED) else name


def find_files(path: Path) -> BagFiles:
    """`path` is a bag's folder, its metadata.yaml, or one file that is to be read alone."""
    if path.name == METADATA:
        path = path.parent
    if not path.is_dir():
        return BagFiles([path])
    # A recorder that dies while it compresses leaves both files. The plain one is the whole one.
    files = sorted(filter(_is_storage, path.iterdir()), reverse=True)
    present = {uncompressed(each.name): each for each in files if not each.name.startswith("._")}
    if not present:
        inside = sorted(each.name for each in path.iterdir() if (each / METADATA).is_file())
        hint = f"; give one of the bags in it: {listing(inside)}" if inside else ""
        raise DataError(f"{path} holds no bag file ({listing(FORMATS)}){hint}")

    listed, counts = _read_metadata(path / METADATA)
    if not present.keys() & listed:  # There is no metadata, or the files have been renamed.
        if gaps := _gaps(present):
            warnings.warn(f"{path}: read without its missing {listing(gaps)}", stacklevel=2)
        # Unlike an MCAP file, a sqlite file does not show whether the recorder finished it.
        if not (path / METADATA).exists() and any(name.endswith(".db3") for name in present):
            problem = "as when the recorder is killed, so its last messages may be missing"
            warnings.warn(f"{path} has no {METADATA}, {problem}", stacklevel=2)
        return BagFiles(sorted(present.values()), False, counts)
    if missing := [name for name in listed if name not in present]:
        warnings.warn(f"{path}: read without its missing {listing(missing)}", stacklevel=2)
    forms = {_numbering(name)[0] for name in listed}
    if strays := sorted(name for name in present if _numbering(name)[0] not in forms):
        warnings.warn(f"{path}: not in {METADATA}, so not read: {listing(strays)}", stacklevel=2)
    if present.keys() - listed - set(strays):  # The recording went on after the metadata.
        return BagFiles([each for name, each in present.items() if name not in strays], False)
    return BagFiles([present[name] for name in listed if name in present], True, counts)


def _is_storage(path: Path) -> bool:
    return Path(uncompressed(path.name)).suffix.lower() in FORMATS


def _numbering(name: str) -> tuple[str, int | None]:
    """A file's name with `{}` for its number, and that number.

    Up to Kilted it is `run_12.mcap`, and from Lyrical `12_run_2026_05_22-14_30_00.mcap`.
    """
    if found := re.fullmatch(r"(\d+)(_.*_)\d{4}_\d\d_\d\d-\d\d_\d\d_\d\d(\.\w+)", name):
        return f"{{}}{found[2]}*{found[3]}", int(found[1])
    if found := re.fullmatch(r"(.*_)(0|[1-9]\d{0,3})(\.\w+)", name):
        return f"{found[1]}{{}}{found[3]}", int(found[2])
    return f"{Path(name).stem}_{{}}{Path(name).suffix}", None


def _gaps(names: Iterable[str]) -> list[str]:
    """The first missing name of each gap, where files are numbered one after another."""
    numbered = sorted(
        (form, number) for form, number in map(_numbering, names) if number is not None
    )
    return [
        form.replace("{}", str(number + 1))
        for (form, number), (next_form, next_number) in pairwise(numbered)
        if next_form == form and next_number > number + 1
    ]


def _read_metadata(path: Path) -> tuple[list[str], Counter[str] | None]:
    """The names of the files, and each topic's count."""
    if not path.is_file():
        return [], None
    try:
        bag = yaml.load(path.read_bytes(), yaml.CBaseLoader)["rosbag2_bagfile_information"]
        # Old versions put the folder's name first, with either kind of slash.
        names = [uncompressed(PureWindowsPath(each).name) for each in bag["relative_file_paths"]]
        counts: Counter[str] = Counter()
        for topic in bag["topics_with_message_count"]:
            about = topic.get("topic_metadata") or topic["topic_and_type"]  # its first name
            counts[about["name"]] += int(topic["message_count"])
    except (yaml.YAMLError, AttributeError, LookupError, TypeError, ValueError):
        warnings.warn(f"{path} is damaged, so all the bag's files are read", stacklevel=2)
        return [], None
    return list(dict.fromkeys(names)), counts
