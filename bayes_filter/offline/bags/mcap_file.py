"""An MCAP file."""

import os
import struct
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zlib import crc32

from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError, UnsupportedCompressionError
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, Schema
from mcap.stream_reader import StreamReader
from zstandard import ZstdDecompressor, ZstdError

from bayes_filter.expressions.paths import full_type
from bayes_filter.offline.bags.storage import Record, Stream

# MCAP's library parses every sort of record but messages. Those are only located here, since it
# takes several times as long to make an object of each, and most are on topics that nobody reads.


# What is raised where the bytes make no sense. lz4's error is a RuntimeError.
DAMAGE = (McapError, ZstdError, RuntimeError, struct.error, ValueError, OverflowError)

_RECORD = struct.Struct("<BQ")  # how every record begins: its opcode, and the length of the rest
_MESSAGE = struct.Struct("<BQH4xQ8x")  # the same, and then a message's channel and receive time
_RUN = 1 << 17  # bytes in a block that is no chunk, unless its first record is longer
_LONGEST = 1 << 32  # bytes; a record that claims more is damaged


class Block(NamedTuple):
    data: bytes
    messages: list[tuple[int, int, int, int]]  # receive time, channel, and start and end in `data`
    others: list[tuple[int, int, int]]  # opcode, and start and end in `data`
    length: int  # of its whole records in the file

    def schemas(self) -> dict[int, Schema]:
        return {each.id: each for each in map(Schema.read, self._contents(Opcode.SCHEMA))}

    def channels(self) -> dict[int, Channel]:
        return {each.id: each for each in map(Channel.read, self._contents(Opcode.CHANNEL))}

    def is_last(self) -> bool:
        return bool(self._contents(Opcode.DATA_END))

    def _contents(self, opcode: int) -> list[ReadDataStream]:
        return [_stream(self.data[start:end]) for own, start, end in self.others if own == opcode]


def read_block(file: BinaryIO, offset: int, size: int) -> Block:
    """The block at `offset`, in a file whose first `size` bytes were written.

    Where the file stops short, it holds the messages that are whole, and its length is 0.
    """
    file.seek(offset)
    if size - offset < _RECORD.size:
        return _split(b"")
    opcode, length = _RECORD.unpack(file.read(_RECORD.size))
    length += _RECORD.size
    if not opcode or length > _LONGEST or (opcode == Opcode.MESSAGE and length < _MESSAGE.size):
        raise ValueError(f"there is no record at byte {offset:,}")
    if opcode != Opcode.CHUNK:
        file.seek(offset)
        return _split(file.read(min(max(length, _RUN), size - offset)))
    if offset + length <= size:
        chunk = Chunk.read(ReadDataStream(file))
        data = _decompressed(chunk)
        checksum = chunk.uncompressed_crc  # 0 if the recorder wrote none
        if len(data) != chunk.uncompressed_size or (checksum and checksum != crc32(data)):
            raise ValueError(f"the chunk at byte {offset:,} fails its checksum")
        return _split(data)._replace(length=length)
    with suppress(EndOfFile, struct.error):  # It may stop before its first message.
        rest = _stream(file.read(size - offset - _RECORD.size))
        return _split(_decompressed(Chunk.read(rest)))._replace(length=0)
    return _split(b"")


def _decompressed(chunk: Chunk) -> bytes:
    """As far as it goes."""
    if chunk.compression == "zstd":
        return ZstdDecompressor().decompressobj().decompress(chunk.data)
    if chunk.compression == "lz4":
        return LZ4FrameDecompressor().decompress(chunk.data)  # type: ignore[no-any-return]
    if chunk.compression:
        raise UnsupportedCompressionError(chunk.compression)
    return chunk.data


def _split(data: bytes) -> Block:
    """The whole records that `data` begins with, up to any chunk."""
    messages: list[tuple[int, int, int, int]] = []
    others: list[tuple[int, int, int]] = []
    at, size, message = 0, len(data), int(Opcode.MESSAGE)
    unpack, record_head, message_head = _MESSAGE.unpack_from, _RECORD.size, _MESSAGE.size
    while at + record_head <= size:
        if data[at] == message and (start := at + message_head) <= size:
            _, length, channel, received = unpack(data, at)
            if not start <= (end := at + record_head + length) <= size:
                break
            messages.append((received, channel, start, end))
        else:
            opcode, length = _RECORD.unpack_from(data, at)
            if (end := at + record_head + length) > size or opcode in (0, message, Opcode.CHUNK):
                break
            others.append((opcode, at + record_head, end))
        at = end
    return Block(data, messages, others, at)


def _stream(data: bytes) -> ReadDataStream:
    return ReadDataStream(BytesIO(data))


# It is made of blocks that each fit in memory. Its summary lists them if they are chunks.
# Otherwise, or if a crash has left no summary, a first pass through the file finds them.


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
