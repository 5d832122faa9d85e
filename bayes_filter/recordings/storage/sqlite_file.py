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
    if not journals:
        # Unless told that a file cannot change, sqlite makes others beside it, even to read.
        database = sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)
        stack.enter_context(closing(database))
        with suppress(sqlite3.DatabaseError):
            if path.stat().st_size % _page_size(database) == 0:
                return SqliteFile(database)

    # To take in a journal is to write, so that happens to a copy.
    folder = Path(stack.enter_context(TemporaryDirectory()))
    for each in path, *journals:
        shutil.copyfile(each, folder / each.name)
    copy = folder / path.name
    with closing(_connect_leniently(copy)) as database:
        page = _page_size(database)
    # sqlite would fill the rest of a part of a page with zeros, and hand them out as data.
    os.truncate(copy, copy.stat().st_size // page * page)
    database = stack.enter_context(closing(_connect_leniently(copy)))
    if _hide_unreadable(database) and journals:
        return SqliteFile(database, f"was left open, with a {journals[0].name}")
    return SqliteFile(database, "is cut off or damaged")


def _connect_leniently(path: Path) -> sqlite3.Connection:
    database = sqlite3.connect(path)
    database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than it says it is
    return database


def _page_size(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA page_size").fetchone()[0])


def _hide_unreadable(database: sqlite3.Connection) -> bool:
    """Let `messages` end before the first that cannot be read. Gives whether all can be."""
    whole, last = 0, -1
    following = "SELECT id, data FROM messages WHERE id > ? ORDER BY id LIMIT 1"
    try:
        # One by one, since a cursor looks ahead, and would lose the last good row to the error.
        while row := database.execute(following, [last]).fetchone():
            whole, last = whole + 1, row[0]
        return True
    except sqlite3.DatabaseError:
        return False
    finally:  # This also keeps queries off the index of times, which may be the damaged part.
        database.execute(f"CREATE TEMP VIEW messages AS SELECT * FROM main.messages LIMIT {whole}")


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
