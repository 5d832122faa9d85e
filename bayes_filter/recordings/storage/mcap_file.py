"""An MCAP file.

It is made of blocks that each fit in memory. Its summary lists them if they are chunks. Otherwise,
or if a crash has left no summary, a first pass through the file finds them.
"""

import os
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from mcap.reader import SeekingReader
from mcap.records import Channel, Schema
from mcap.stream_reader import StreamReader

from bayes_filter.recordings.storage import Record, Stream
from bayes_filter.recordings.storage.mcap_blocks import DAMAGE, read_block
from bayes_filter.signals import full_type

_PADDING = 512  # This many zeros at the end are disk that was never written, and no data.
_received = itemgetter(1)


class _Listed(NamedTuple):
    """What is known of a block before it is read."""

    start: int  # the earliest receive time
    offset: int
    channels: Collection[int]  # empty if they are unknown


@contextmanager
def open_file(path: Path) -> Iterator["McapFile"]:
    yield McapFile(path)


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._blocks: list[_Listed] = []
        self.damage: str | None = None
        self.span = 0, 0
        with path.open("rb") as file:
            self._size = _written(file)
            counts = self._read_summary(file) or self._scan(file)
        self._blocks.sort(key=attrgetter("start", "offset"))
        self._streams = {number: self._stream(each) for number, each in self._channels.items()}
        self.counts: Counter[Stream] = Counter()
        for number, stream in self._streams.items():
            self.counts[stream] += counts.get(number, 0)

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        wanted = {number: each for number, each in self._streams.items() if each in streams}
        blocks = [
            b for b in self._blocks if not (b.channels and wanted.keys().isdisjoint(b.channels))
        ][::every]
        waiting: list[Record] = []
        with self._path.open("rb") as file:
            for place, listed in enumerate(blocks, 1):
                block = read_block(file, listed.offset, self._size)
                waiting += [
                    (wanted[channel], received, block.data[start:end])
                    for received, channel, start, end in block.messages
                    if channel in wanted
                ]
                waiting.sort(key=_received)
                # Blocks may overlap in time, so what is later than the next one's start must wait.
                horizon = blocks[place].start if place < len(blocks) else float("inf")
                ready = bisect_right(waiting, horizon, key=_received)
                yield from waiting[:ready]
                del waiting[:ready]

    def _stream(self, channel: Channel) -> Stream:
        schema = self._schemas.get(channel.schema_id)
        kind, text = (schema.name, schema.data.decode(errors="replace")) if schema else ("", "")
        return Stream(channel.topic, full_type(kind), channel.message_encoding or "cdr", text)

    def _read_summary(self, file: BinaryIO) -> dict[int, int] | None:
        """Each channel's count, if the summary holds all that is needed. Any part may be absent."""
        file.seek(0)
        reader = SeekingReader(file)
        try:
            summary = reader.get_summary()
        except (*DAMAGE, OSError, MemoryError):
            return None
        if not (summary and summary.statistics and summary.schemas and summary.chunk_indexes):
            return None
        counts = summary.statistics.channel_message_counts
        if not counts or counts.keys() - summary.channels.keys():
            return None
        self._schemas, self._channels = summary.schemas, summary.channels
        self.span = summary.statistics.message_start_time, summary.statistics.message_end_time
        self._blocks = [
            _Listed(each.message_start_time, each.chunk_start_offset, each.message_index_offsets)
            for each in summary.chunk_indexes
        ]
        return counts

    def _scan(self, file: BinaryIO) -> Counter[int]:
        """Go through the file for its channels and blocks. Gives each channel's count."""
        counts: Counter[int] = Counter()
        offset, latest = _after_header(file), 0
        while not self.damage:
            try:
                block = read_block(file, offset, self._size)
                self._schemas |= block.schemas()
                self._channels |= block.channels()
            except DAMAGE:
                self.damage = f"is damaged at byte {offset:,}"
                break
            if block.messages:
                times, channels, *_ = zip(*block.messages, strict=True)
                self._blocks.append(_Listed(min(times), offset, tuple({*channels})))
                counts.update(channels)
                latest = max(latest, max(times))
            if block.is_last():
                break
            if not block.length:
                self.damage = "is cut off"
            offset += block.length
        self.span = min((each.start for each in self._blocks), default=0), latest
        return counts


def _after_header(file: BinaryIO) -> int:
    file.seek(0)
    try:
        next(StreamReader(file).records)
    except (*DAMAGE, MemoryError):
        raise EOFError("it ends within its header") from None
    return file.tell()


def _written(file: BinaryIO) -> int:
    """The file's size, without the zeros that a power cut can leave in place of its end."""
    size = end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - (1 << 16)))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= _PADDING else size
