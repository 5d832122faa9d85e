"""One block of an MCAP file: a chunk, or a run of the records that are in no chunk.

MCAP's library parses every sort of record but messages. Those are only located here, since it
takes several times as long to make an object of each, and most are on topics that nobody reads.
"""

import struct
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO, NamedTuple
from zlib import crc32

from lz4.frame import LZ4FrameDecompressor  # type: ignore[import-untyped]
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError, UnsupportedCompressionError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Schema
from zstandard import ZstdDecompressor, ZstdError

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
