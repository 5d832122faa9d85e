"""MCAP files. rosbags is the quicker, but takes only tidy ones; MCAP's own library takes the rest.

A file is made of blocks that each fit in memory. Its summary lists them if it has one. Otherwise,
as after a crash, a first pass through the file finds them.
"""

import os
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BytesIO
from itertools import pairwise
from operator import attrgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, DataEnd, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.rosbag2 import Reader
from zstandard import ZstdDecompressor, ZstdError

from bayes_filter.recordings.storage import Record, Stream
from bayes_filter.signals import full_type

_BLOCK = 1 << 20  # bytes, where the file has no chunks
_PADDING = 512  # This many zeros at the end are disk that was never written, and no data.
# What the library raises where the bytes run out, or make no sense.
_UNREADABLE = (McapError, ZstdError, struct.error, ValueError, OverflowError, MemoryError)
_time = attrgetter("log_time")


class _Block(NamedTuple):
    """A chunk, or a run of messages that are in none."""

    start: int  # the earliest receive time
    end: int
    offset: int
    length: int
    channels: Collection[int]  # empty if they are unknown


@contextmanager
def open_file(path: Path) -> Iterator["McapFile"]:
    with ExitStack() as stack:
        yield McapFile(path, stack)


class McapFile:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._file = stack.enter_context(path.open("rb"))
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._blocks: list[_Block] = []
        self.damage: str | None = None
        self.span = 0, 0
        self._rosbags: Reader | None = None
        counts = self._read_summary()
        if counts and all(block.channels for block in self._blocks):
            with suppress(Exception):  # It fails in many ways, at any topic that it finds odd.
                reader = stack.enter_context(Reader(path))
                # Where there are no chunks, it gives the messages in the file's order.
                if self._blocks or all(a[1] <= b[1] for a, b in pairwise(reader.messages())):
                    self._rosbags = reader
        if not (counts and (self._blocks or self._rosbags)):
            counts = self._scan()
        self._streams = {number: self._stream(each) for number, each in self._channels.items()}
        self.counts: Counter[Stream] = Counter()
        for number, stream in self._streams.items():
            self.counts[stream] += counts.get(number, 0)

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        wanted = {number: each for number, each in self._streams.items() if each in streams}
        if not self._rosbags or every > 1:
            if not self._blocks:
                self._scan()
            return self._from_blocks(wanted, every)
        found = self._rosbags.messages([c for c in self._rosbags.connections if c.id in wanted])
        return ((wanted[connection.id], received, data) for connection, received, data in found)

    def _from_blocks(self, wanted: dict[int, Stream], every: int) -> Iterator[Record]:
        blocks = [b for b in self._blocks if not b.channels or wanted.keys() & b.channels]
        blocks = sorted(blocks, key=attrgetter("start", "offset"))[::every]
        waiting: list[Message] = []
        for place, block in enumerate(blocks, 1):
            self._file.seek(block.offset)
            waiting += [
                each
                for each in _unpack(self._file.read(block.length))
                if isinstance(each, Message) and each.channel_id in wanted
            ]
            waiting.sort(key=_time)
            # Blocks may overlap in time, so what is later than the next one's start must wait.
            horizon = blocks[place].start if place < len(blocks) else float("inf")
            ready = bisect_right(waiting, horizon, key=_time)
            for message in waiting[:ready]:
                yield wanted[message.channel_id], message.log_time, message.data
            del waiting[:ready]

    def _stream(self, channel: Channel) -> Stream:
        schema = self._schemas.get(channel.schema_id)
        kind, text = (schema.name, schema.data.decode(errors="replace")) if schema else ("", "")
        return Stream(channel.topic, full_type(kind), channel.message_encoding or "cdr", text)

    def _read_summary(self) -> dict[int, int] | None:
        """Each channel's count, if the summary holds all that is needed. Any part may be absent."""
        reader = SeekingReader(self._file)
        try:
            summary = reader.get_summary()
        except (*_UNREADABLE, OSError):
            return None
        if not (summary and summary.statistics and summary.schemas):
            return None
        if summary.statistics.channel_message_counts.keys() - summary.channels.keys():
            return None
        self._schemas, self._channels = summary.schemas, summary.channels
        self.span = summary.statistics.message_start_time, summary.statistics.message_end_time
        self._blocks = [
            _Block(
                each.message_start_time,
                each.message_end_time,
                each.chunk_start_offset,
                each.chunk_length,
                each.message_index_offsets.keys(),
            )
            for each in summary.chunk_indexes
        ]
        return summary.statistics.channel_message_counts

    def _scan(self) -> Counter[int]:
        """Go through the file for its channels and blocks. Gives each channel's count."""
        counts: Counter[int] = Counter()
        self._blocks = []
        for offset, length, records in self._pieces():
            self._schemas |= {each.id: each for each in records if isinstance(each, Schema)}
            self._channels |= {each.id: each for each in records if isinstance(each, Channel)}
            if messages := [each for each in records if isinstance(each, Message)]:
                channels = Counter(each.channel_id for each in messages)
                times = list(map(_time, messages))
                self._blocks.append(_Block(min(times), max(times), offset, length, channels))
                counts += channels
        if self._blocks:
            self.span = min(b.start for b in self._blocks), max(b.end for b in self._blocks)
        return counts

    def _pieces(self) -> Iterator[tuple[int, int, list[McapRecord]]]:
        """The offset, length and records of each block, as far as the file can be read."""
        size = _written(self._file)
        self._file.seek(0)
        records = StreamReader(self._file, emit_chunks=True).records
        found: list[McapRecord] = []
        try:
            next(records)  # the header
        except _UNREADABLE:
            raise EOFError("it ends within its header") from None
        start = end = self._file.tell()
        with suppress(*_UNREADABLE):
            for record in records:
                if isinstance(record, DataEnd):
                    yield start, end - start, found
                    return
                if self._file.tell() > size:
                    break
                is_chunk = isinstance(record, Chunk)
                found += _contents([record]) if is_chunk else [record]
                end = self._file.tell()
                if is_chunk or end - start > _BLOCK:
                    yield start, end - start, found
                    start, found = end, []
        yield start, end - start, found

        # The record that the file ends in may be a chunk, with whole messages at its start.
        length = max(0, min(self._file.tell(), size) - end)
        self._file.seek(end)
        with suppress(*_UNREADABLE):
            yield end, length, _unpack(self._file.read(length))
        self.damage = "is cut off" if end + length >= size else f"is damaged at byte {end:,}"


def _contents(records: Iterable[McapRecord]) -> list[McapRecord]:
    """These records, with each chunk replaced by those that it holds."""
    found: list[McapRecord] = []
    for record in records:
        if isinstance(record, Chunk):
            found += breakup_chunk(record, validate_crc=True)
        else:
            found.append(record)
    return found


def _unpack(block: bytes) -> list[McapRecord]:
    """The whole records in a block, which may be a chunk that stops short."""
    if records := _whole_records(block):
        return _contents(records)
    stream = ReadDataStream(BytesIO(block))
    opcode, _ = stream.read1(), stream.read8()
    if opcode != Opcode.CHUNK:
        return []
    chunk = Chunk.read(stream)
    if chunk.compression == "zstd":
        return _whole_records(ZstdDecompressor().decompressobj().decompress(chunk.data))
    if chunk.compression == "lz4":
        return _whole_records(LZ4FrameDecompressor().decompress(chunk.data))
    return _whole_records(chunk.data)


def _whole_records(data: bytes) -> list[McapRecord]:
    records: list[McapRecord] = []
    with suppress(*_UNREADABLE):
        records += StreamReader(BytesIO(data), skip_magic=True, emit_chunks=True).records
    return records


def _written(file: BinaryIO) -> int:
    """The file's size, without the zeros that a power cut can leave in place of its end."""
    size = end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - _BLOCK))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= _PADDING else size
