"""One file of a bag, in any format: its topics, and its messages still as bytes.

A new format is one module with an `open_file`, and one line in `FORMATS`. No format writes to its
file or beside it. One that finds the end missing gives the whole messages, and says so.
A bag may have more files than a process can hold open, so where its library allows, a file is open
only while it is being read.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from importlib import import_module
from pathlib import Path
from typing import NamedTuple, Protocol

# A file's suffix -> the module that reads it, which is imported only then.
FORMATS = {".db3": "sqlite_file", ".mcap": "mcap_file", ".bag": "ros1_file", ".active": "ros1_file"}


class Stream(NamedTuple):
    """The messages of one type on one topic."""

    topic: str
    type: str
    encoding: str  # of the messages: cdr, ros1, or one that cannot be read, such as json
    definition: str  # the type's, as the recorder stored it; often empty


Record = tuple[Stream, int, bytes]  # a message: its stream, receive time and content


class Storage(Protocol):
    counts: Mapping[Stream, int]
    span: tuple[int, int]  # the first and last receive times, in nanoseconds
    damage: str | None  # why messages may be missing, as the rest of a sentence about the file

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        """In order of receive time. With `every`, about one run of messages in that many."""


def open_storage(path: Path) -> AbstractContextManager[Storage]:
    module = import_module(f"{__name__}.{FORMATS[path.suffix.lower()]}")
    return module.open_file(path)  # type: ignore[no-any-return]
