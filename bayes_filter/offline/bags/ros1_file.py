"""A ROS 1 bag, through rosbags."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rosbags.rosbag1 import Reader, ReaderError

from bayes_filter.errors import DataError
from bayes_filter.offline.bags.storage import Record, Stream

_RUNS = 20  # in a sample; for each of them rosbags goes through the index from its start


@contextmanager
def open_file(path: Path) -> Iterator["Ros1File"]:
    with path.open("rb") as file:
        old = re.match(rb"#ROS[A-Z]+ V(1\.\d)", file.read(20))
    if old:
        raise DataError(
            f"{path} is too old: it is in ROS 1's bag format {old[1].decode()}, and only 2.0 is "
            "read; ROS 1's 'rosbag fix OLD NEW' rewrites it"
        )
    reader = Reader(path)
    try:
        reader.open()
    except ReaderError as error:
        if isinstance(error.__cause__, OSError):  # such as too many open files, which is no damage
            raise error.__cause__ from None
        raise ReaderError(f"{error} ROS 1's 'rosbag reindex' mends a bag that is cut off") from None
    with closing(reader):
        yield Ros1File(reader)


class Ros1File:
    damage = None

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self.span = reader.start_time, reader.end_time - 1
        self._streams = {}
        self.counts: Counter[Stream] = Counter()
        for each in reader.connections:  # one for each publisher
            self._streams[each.id] = Stream(each.topic, each.msgtype, "ros1", each.msgdef.data)
            self.counts[self._streams[each.id]] += each.msgcount

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        wanted = [each for each in self._reader.connections if self._streams[each.id] in streams]
        first, stop = self.span[0], self.span[1] + 1
        stride = stop - first if every == 1 else (stop - first) // _RUNS + 1
        for start in range(first, stop, stride):
            end = start + max(1, stride // every)
            for connection, received, data in self._reader.messages(wanted, start, end):
                yield self._streams[connection.id], received, data
