"""rosbag2's sqlite3 files. rosbags would ignore a crashed recorder's journal, so sqlite3 reads."""

import os
import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bayes_filter.messages.paths import full_type
from bayes_filter.offline.bags.message_types import interface_of
from bayes_filter.offline.bags.storage import Record, Stream, counts_by_stream, stored_definition

_RUN = 32  # messages that a sample takes together, so that it meets every topic that takes turns


@contextmanager
def open_file(path: Path) -> Iterator["SqliteFile"]:
    path = path.resolve()
    beside = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    journals = [each for each in beside if each.is_file() and each.stat().st_size]
    if not journals and (whole := _if_sound(path)):
        yield whole
        return
    with TemporaryDirectory() as folder:  # To recover is to write, so that happens to a copy.
        for each in path, *journals:
            shutil.copyfile(each, Path(folder, each.name))
        yield _recovered(Path(folder, path.name), journals)


def _recovered(copy: Path, journals: list[Path]) -> "SqliteFile":
    with _connect(copy, immutable=False) as database:  # which takes in the journals
        page = _pragma(database, "page_size")
        _pragma(database, "schema_version")
    if journals and (whole := _if_sound(copy)):
        whole.damage = f"was left open, with a {journals[0].name}"
        return whole
    # sqlite would fill the rest of a part of a page with zeros, and hand them out as data.
    os.truncate(copy, copy.stat().st_size // page * page)
    return SqliteFile(copy, _readable_rows(copy), "is cut off or damaged")


def _if_sound(path: Path) -> "SqliteFile | None":
    """None if the file is cut, or a recorder died while it wrote, with no journal to undo that."""
    with suppress(sqlite3.DatabaseError), _connect(path) as database:
        if path.stat().st_size == _pragma(database, "page_size") * _declared_pages(path):
            (by_index,) = database.execute("SELECT count(timestamp) FROM messages").fetchone()
            if (storage := SqliteFile(path)).counts.total() == by_index:
                return storage
    return None


def _declared_pages(path: Path) -> int:
    """From the header. For a cut file, some versions' `page_count` is what is left of it."""
    with path.open("rb") as file:
        return int.from_bytes(file.read(32)[28:], "big")


@contextmanager
def _connect(path: Path, *, immutable: bool = True) -> Iterator[sqlite3.Connection]:
    """Unless told that a file cannot change, sqlite makes others beside it, even to read."""
    address = f"{path.as_uri()}?immutable={int(immutable)}"
    with closing(sqlite3.connect(address, uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than it says it is
        yield database


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _readable_rows(path: Path) -> str:
    """SQL for the messages before the first that cannot be read, or that comes a second time."""
    # The index of times may be the damaged part.
    rows = "SELECT id, topic_id, timestamp, data FROM messages NOT INDEXED"
    whole, last = 0, -1
    with _connect(path) as database:
        try:
            for number, *_ in database.execute(rows):
                if number <= last:
                    break
                whole, last = whole + 1, number
        except sqlite3.DatabaseError:
            # A cursor looks ahead, so the error may have cost it one good row.
            with suppress(sqlite3.DatabaseError):
                whole += sum(row[0] > last for row in database.execute(f"{rows} LIMIT {whole}, 1"))
    return f"({rows} LIMIT {whole})"


class SqliteFile:
    def __init__(self, path: Path, rows: str = "messages", damage: str | None = None) -> None:
        """`rows` is the table of messages, or SQL for a part of it."""
        self._path, self._rows, self.damage = path, rows, damage
        with _connect(path) as database:
            self._streams = _streams(database)
            found = database.execute(
                "SELECT topic_id, count(*), min(timestamp), max(timestamp) "
                f"FROM {rows} GROUP BY topic_id"
            ).fetchall()
        counts = {number: count for number, count, _, _ in found}
        self._spans = {number: (first, last) for number, _, first, last in found}
        self.span = self._span_of(self._spans)
        self.counts = counts_by_stream(self._streams, counts)

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        wanted = {number: each for number, each in self._streams.items() if each in streams}
        sample = f"AND (id - 1) / {_RUN} % {every} = 0" if every > 1 else ""
        query = (
            # Only times have an index, so their span is what finds a latched message quickly.
            f"SELECT topic_id, timestamp, data FROM {self._rows} WHERE timestamp BETWEEN ? AND ? "
            f"AND topic_id IN ({', '.join('?' * len(wanted))}) {sample} ORDER BY timestamp, id"
        )
        parameters = [*self._span_of(wanted), *wanted]
        with _connect(self._path) as database:
            for number, received, data in database.execute(query, parameters):
                yield wanted[number], received, data

    def _span_of(self, topics: Collection[int]) -> tuple[int, int]:
        spans = [self._spans[number] for number in topics if number in self._spans] or [(0, 0)]
        return min(first for first, _ in spans), max(last for _, last in spans)


def _streams(database: sqlite3.Connection) -> dict[int, Stream]:
    definitions = {}
    with suppress(sqlite3.DatabaseError):  # Before Iron, bags held none.
        query = "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        definitions = {kind: stored_definition(*rest) for kind, *rest in database.execute(query)}
    streams = {}
    # The first bags have no column for the encoding, and no `msg` in their types.
    for number, topic, kind, *rest in database.execute("SELECT * FROM topics"):
        # A service's events are defined under the service's name, and likewise an action's topics.
        found = (definitions.get(name) for name in (kind, interface_of(kind)))
        definition = next((each for each in found if each is not None), None)
        encoding = rest[0] if rest else None
        streams[number] = Stream(topic, full_type(kind), encoding or "cdr", definition)
    return streams
