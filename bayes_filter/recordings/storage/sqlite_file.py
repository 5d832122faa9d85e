"""rosbag2's sqlite3 files. rosbags would ignore a crashed recorder's journal, so sqlite3 reads."""

import os
import shutil
import sqlite3
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bayes_filter.recordings.storage import Record, Stream

_RUN = 32  # messages that a sample takes together, so that it meets every topic that takes turns


@contextmanager
def open_file(path: Path) -> Iterator["SqliteFile"]:
    with ExitStack() as stack:
        yield _open(path.resolve(), stack)


def _open(path: Path, stack: ExitStack) -> "SqliteFile":
    beside = (path.with_name(path.name + ending) for ending in ("-wal", "-journal"))
    journals = [each for each in beside if each.is_file() and each.stat().st_size]
    if not journals and (whole := _if_sound(path, stack)):
        return whole

    # To recover is to write, so that happens to a copy.
    folder = Path(stack.enter_context(TemporaryDirectory()))
    for each in path, *journals:
        shutil.copyfile(each, folder / each.name)
    copy = folder / path.name
    with closing(_connect_leniently(copy)) as database:  # which takes in the journals
        page = _pragma(database, "page_size")
        _pragma(database, "schema_version")
    if journals and (whole := _if_sound(copy, stack)):
        whole.damage = f"was left open, with a {journals[0].name}"
        return whole

    # sqlite would fill the rest of a part of a page with zeros, and hand them out as data.
    os.truncate(copy, copy.stat().st_size // page * page)
    database = stack.enter_context(closing(_connect_leniently(copy)))
    _hide_unreadable(database)
    return SqliteFile(database, "is cut off or damaged")


def _if_sound(path: Path, stack: ExitStack) -> "SqliteFile | None":
    """None if the file is cut, or a recorder died while it wrote, with no journal to undo that."""
    # Unless told that a file cannot change, sqlite makes others beside it, even to read.
    database = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
    with suppress(sqlite3.DatabaseError):
        if path.stat().st_size == _pragma(database, "page_size") * _pragma(database, "page_count"):
            (by_index,) = database.execute("SELECT count(timestamp) FROM messages").fetchone()
            storage = SqliteFile(database)
            if storage.counts.total() == by_index:
                stack.enter_context(closing(database))
                return storage
    database.close()
    return None


def _connect_leniently(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than it says it is
    return database


def _pragma(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA {name}").fetchone()[0])


def _hide_unreadable(database: sqlite3.Connection) -> None:
    """Let `messages` end before the first that cannot be read, or that comes a second time."""
    rows = "SELECT id, topic_id, timestamp, data FROM main.messages NOT INDEXED"
    whole, last = 0, -1
    try:
        for number, *_ in database.execute(rows):
            if number <= last:
                break
            whole, last = whole + 1, number
    except sqlite3.DatabaseError:
        # A cursor looks ahead, so the error may have cost it one good row.
        with suppress(sqlite3.DatabaseError):
            whole += sum(row[0] > last for row in database.execute(f"{rows} LIMIT {whole}, 1"))
    # This also keeps queries off the index of times, which may be the damaged part.
    database.execute(f"CREATE TEMP VIEW messages AS {rows} LIMIT {whole}")


class SqliteFile:
    def __init__(self, database: sqlite3.Connection, damage: str | None = None) -> None:
        self._database, self.damage = database, damage
        definitions = {}
        with suppress(sqlite3.DatabaseError):  # Before Iron, bags held none.
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = dict(database.execute(query))
        query = "SELECT id, name, type, serialization_format FROM topics"
        self._streams = {
            number: Stream(topic, kind, encoding or "cdr", definitions.get(kind, ""))
            for number, topic, kind, encoding in database.execute(query)
        }
        counts = dict(database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id"))
        self.counts: Counter[Stream] = Counter()
        for number, stream in self._streams.items():
            self.counts[stream] += counts.get(number, 0)
        first, last = (
            database.execute(f"SELECT {end}(timestamp) FROM messages").fetchone()[0] or 0
            for end in ("min", "max")
        )
        self.span = first, last

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        wanted = {number: each for number, each in self._streams.items() if each in streams}
        sample = f"AND (id - 1) / {_RUN} % {every} = 0" if every > 1 else ""
        for number, received, data in self._database.execute(
            "SELECT topic_id, timestamp, data FROM messages "
            f"WHERE topic_id IN ({', '.join('?' * len(wanted))}) {sample} ORDER BY timestamp, id",
            list(wanted),
        ):
            yield wanted[number], received, data
