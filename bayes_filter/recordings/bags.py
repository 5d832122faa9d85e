"""A ROS 2 bag's messages: all of them, or an error."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag2 import Reader
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from bayes_filter.errors import BayesFilterError, DataError, unknown
from bayes_filter.recordings.message_types import typestores


@contextmanager
def open_bag(path: Path, types: Sequence[Path] = ()) -> Iterator[Bag]:
    if path.name == "metadata.yaml":
        path = path.parent
    if path.suffix == ".zstd":
        raise DataError(f"{path} is part of a compressed bag; give the bag's folder")
    if path.is_dir() and not (path / "metadata.yaml").exists():
        raise DataError(
            f"{path} has no metadata.yaml, so it is no bag, or its recording was cut off; "
            "if so, give its .mcap or .db3 file, or run 'ros2 bag reindex'"
        )
    with TemporaryDirectory() as folder:
        # rosbags puts the path in a URI as it is, where ?, # and % would change its meaning.
        link = Path(folder, "bag" + path.suffix * path.is_file())
        link.symlink_to(path.absolute())
        with _reading(path, link):
            reader = Reader(link)
            reader.open()
        try:
            yield Bag(path, reader, types)
        finally:
            reader.close()


@contextmanager
def _reading(path: Path, alias: Path | None = None) -> Iterator[None]:
    try:
        yield
    except BayesFilterError:
        raise
    except Exception as error:  # rosbags passes on whatever sqlite, zstd and struct raise
        detail = str(error).replace(os.fspath(alias or path), str(path)) or type(error).__name__
        raise DataError(f"{path} is damaged or cut off: {detail}") from error


class Bag:
    def __init__(self, path: Path, reader: Reader, types: Sequence[Path]) -> None:
        self.path, self._reader, self._types = path, reader, types
        self.counts: Counter[str] = Counter()
        for connection in reader.connections:
            self.counts[connection.topic] += connection.msgcount
        # The metadata's own connections match nothing where its QoS differs from the storage's.
        storages = getattr(reader.storage, "storages", [reader.storage])
        self._stored = [connection for each in storages for connection in each.connections]
        self._stores: dict[str, Typestore] = {}
        if not reader.message_count:
            raise DataError(f"{path} is empty: it holds no messages")

    def find(self, topic: str) -> str:
        """A topic's name in the bag, with or without the leading slash."""
        for name in topic, f"/{topic}", topic.lstrip("/"):
            if name in self.counts:
                return name
        present = [name for name, count in self.counts.items() if count]
        raise DataError(f"{self.path}: {unknown('topic', topic, present)}; or use --remap")

    def type_of(self, topic: str) -> str:
        types = {each.msgtype for each in self._reader.connections if each.topic == topic}
        if len(types) > 1:
            raise DataError(f"{self.path}: {topic} has several types: {', '.join(sorted(types))}")
        return types.pop()

    def store(self, topic: str) -> Typestore:
        """The definitions under which the topic's first message decodes."""
        if not self.counts[topic]:
            raise DataError(f"{self.path}: the topic {topic} holds no messages")
        if topic not in self._stores:
            connection = next(each for each in self._reader.connections if each.topic == topic)
            with _reading(self.path):
                *_, first = next(self._raw([topic]))
            for store in typestores(connection, self._types):
                with suppress(SerdeError):
                    store.deserialize_cdr(first, self.type_of(topic))
                    self._stores[topic] = store
                    break
            else:
                raise DataError(
                    f"{self.path}: {topic} does not fit any known definition of "
                    f"{connection.msgtype}; give its .msg file with --types, "
                    "or if the bag is compressed, give its folder"
                )
        return self._stores[topic]

    def messages(self, topics: Collection[str]) -> Iterator[tuple[str, int, Any]]:
        """The topic, receive time and content of each message, as they were recorded."""
        decoders = {topic: self.store(topic).deserialize_cdr for topic in topics}
        with _reading(self.path):
            for connection, received, data in self._raw(topics):
                topic = connection.topic
                yield topic, received, decoders[topic](data, connection.msgtype)

    def _raw(self, topics: Collection[str]) -> Iterator[tuple[Any, int, bytes]]:
        read = dict.fromkeys(topics, 0)
        for message in self._reader.storage.messages(
            [c for c in self._stored if c.topic in topics]
        ):
            read[message[0].topic] += 1
            yield message
        for topic, count in read.items():
            if count != self.counts[topic]:
                raise DataError(
                    f"{self.path} is damaged or cut off: {topic} should have "
                    f"{self.counts[topic]:,} messages, but has {count:,}"
                )
