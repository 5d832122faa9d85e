"""An MCAP file. The `mcap` library parses its records, and what a crash has cut off is salvaged.

The file is read in blocks that each fit in memory. Its summary lists them if they are chunks.
Otherwise, or if a crash has left no summary, a first pass through the file finds them.
"""

import os
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from operator import attrgetter
from pathlib import Path
from typing import IO, NamedTuple, cast

from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, DataEnd, McapRecord, Message, Schema
from mcap.stream_reader import MAGIC_SIZE, StreamReader, breakup_chunk, read_magic
from zstandard import ZstdDecompressor, ZstdError

from bayes_filter.messages.paths import full_type
from bayes_filter.offline.bags.storage import Record, Stream, counts_by_stream, stored_definition

# What is raised where the bytes make no sense. lz4's error is a RuntimeError.
_DAMAGE = (McapError, ZstdError, RuntimeError, struct.error, ValueError, OverflowError)
_UNCHUNKED = 1 << 17  # bytes in a block that has no chunk
_PADDING = 512  # This many zeros at the end are disk that was never written, and no data.
_received = attrgetter("log_time")


class _BlockIndex(NamedTuple):
    """What is known of a block before it is read."""

    start: int  # the earliest receive time
    offset: int
    channels: Collection[int]  # empty if they are unknown


class _Block(NamedTuple):
    records: list[McapRecord]  # with those of its chunk in place of the chunk
    end: int  # the offset after its last whole record
    damage: str | None = None


@contextmanager
def open_file(path: Path) -> Iterator["McapFile"]:
    yield McapFile(path)


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._blocks: list[_BlockIndex] = []
        self.damage: str | None = None
        self.span = 0, 0
        with path.open("rb") as file:
            self._size = _written_size(file)
            if self._size < MAGIC_SIZE:
                raise EOFError("it ends before its header")
            file.seek(0)
            read_magic(ReadDataStream(file))
            counts = self._read_summary(file) or self._scan(file)
        self._blocks.sort(key=attrgetter("start", "offset"))
        self._streams = {number: self._stream(each) for number, each in self._channels.items()}
        self.counts = counts_by_stream(self._streams, counts)

    def records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        wanted = {number: each for number, each in self._streams.items() if each in streams}
        blocks = [b for b in self._blocks if not b.channels or wanted.keys() & b.channels][::every]
        waiting: list[Message] = []
        with self._path.open("rb") as file:
            for place, index in enumerate(blocks, 1):
                waiting += self._messages(file, index.offset, wanted)
                waiting.sort(key=_received)
                # Blocks may overlap in time, so what is later than the next one's start must wait.
                horizon = blocks[place].start if place < len(blocks) else float("inf")
                ready = bisect_right(waiting, horizon, key=_received)
                for each in waiting[:ready]:
                    yield wanted[each.channel_id], each.log_time, each.data
                del waiting[:ready]

    def _messages(self, file: IO[bytes], offset: int, channels: Collection[int]) -> list[Message]:
        """Those on these channels, in the block at `offset`."""
        block = _read_block(file, offset, self._size)
        if block.damage and not self.damage:
            raise ValueError(f"the chunk at byte {block.end:,} cannot be read")
        return [r for r in block.records if isinstance(r, Message) and r.channel_id in channels]

    def _stream(self, channel: Channel) -> Stream:
        encoding = channel.message_encoding or "cdr"
        if not (schema := self._schemas.get(channel.schema_id)):
            return Stream(channel.topic, full_type(""), encoding, None)
        definition = stored_definition(schema.data.decode(errors="replace"), schema.encoding)
        return Stream(channel.topic, full_type(schema.name), encoding, definition)

    def _read_summary(self, file: IO[bytes]) -> dict[int, int] | None:
        """Each channel's count, if the summary holds all that is needed. Any part may be absent."""
        file.seek(0)
        try:
            summary = SeekingReader(file).get_summary()
        except (*_DAMAGE, OSError, MemoryError):
            return None
        if not (summary and summary.statistics and summary.schemas and summary.chunk_indexes):
            return None
        counts = summary.statistics.channel_message_counts
        if not counts or counts.keys() - summary.channels.keys():
            return None
        self._schemas, self._channels = summary.schemas, summary.channels
        self.span = summary.statistics.message_start_time, summary.statistics.message_end_time
        self._blocks = [
            _BlockIndex(
                each.message_start_time, each.chunk_start_offset, each.message_index_offsets
            )
            for each in summary.chunk_indexes
        ]
        return counts

    def _scan(self, file: IO[bytes]) -> Counter[int]:
        """Go through the file for its channels and blocks. Gives each channel's count."""
        counts: Counter[int] = Counter()
        offset, latest = MAGIC_SIZE, 0
        while True:
            records, end, self.damage = _read_block(file, offset, self._size)
            self._schemas |= {each.id: each for each in records if isinstance(each, Schema)}
            self._channels |= {each.id: each for each in records if isinstance(each, Channel)}
            if messages := [each for each in records if isinstance(each, Message)]:
                times = [each.log_time for each in messages]
                channels = Counter(each.channel_id for each in messages)
                self._blocks.append(_BlockIndex(min(times), offset, channels))
                counts += channels
                latest = max(latest, *times)
            if self.damage or any(isinstance(each, DataEnd) for each in records[-1:]):
                break
            offset = end
        self.span = min((each.start for each in self._blocks), default=0), latest
        return counts


def _read_block(file: IO[bytes], offset: int, size: int) -> _Block:
    """The records from `offset` to the next chunk's end, in a file of `size` written bytes."""
    records: list[McapRecord] = []
    end = file.seek(offset)
    try:
        for record in _whole_records(file, size):
            is_chunk = isinstance(record, Chunk)
            records += breakup_chunk(cast(Chunk, record), True) if is_chunk else [record]
            end = file.tell()
            if is_chunk or isinstance(record, DataEnd) or end - offset >= _UNCHUNKED:
                break
    except EndOfFile:
        return _Block([*records, *_salvage_chunk(file, end, size)], end, "is cut off")
    except _DAMAGE:
        return _Block(records, end, f"is damaged at byte {end:,}")
    return _Block(records, end)


def _whole_records(file: IO[bytes], size: int) -> Iterator[McapRecord]:
    bounded = cast(IO[bytes], _Bounded(file, size))
    return StreamReader(bounded, skip_magic=True, emit_chunks=True).records


class _Bounded:
    """Refuses to read past `size`. The library would take half a message for a whole one."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self._file, self._left = file, size - file.tell()

    def read(self, length: int) -> bytes:
        if length < 0:
            raise ValueError("a record is shorter than its own fields")
        if length > self._left:
            raise EndOfFile
        self._left -= length
        return self._file.read(length)


def _salvage_chunk(file: IO[bytes], offset: int, size: int) -> Iterator[McapRecord]:
    """The whole records of the chunk at `offset`, if that is what the file stops in."""
    file.seek(offset)
    rest = ReadDataStream(BytesIO(file.read(size - offset)))
    with suppress(*_DAMAGE):
        opcode, _ = rest.read1(), rest.read8()
        if opcode != Opcode.CHUNK:
            return
        chunk = Chunk.read(rest)
        data = chunk.data
        if chunk.compression == "zstd":
            data = ZstdDecompressor().decompressobj().decompress(data)
        elif chunk.compression == "lz4":
            data = LZ4FrameDecompressor().decompress(data)
        yield from _whole_records(BytesIO(data), len(data))


def _written_size(file: IO[bytes]) -> int:
    """The file's size, without the zeros that a power cut can leave in place of its end."""
    size = end = file.seek(0, os.SEEK_END)
    while end:
        start = file.seek(max(0, end - (1 << 16)))
        end = start + len(file.read(end - start).rstrip(b"\0"))
        if end > start:
            break
    return end if size - end >= _PADDING else size
