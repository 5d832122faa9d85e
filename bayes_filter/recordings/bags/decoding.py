"""Find the definition under which a topic's messages decode."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from bayes_filter.recordings.message_types import TypeFiles, typestores
from bayes_filter.recordings.storage import Stream

UNDECODABLE = (SerdeError, zstandard.ZstdError, IndexError)

Decode = Callable[[bytes, str], Any]  # takes a message's bytes and its type's name


class Decoder(NamedTuple):
    store: Typestore
    decode: Decode


class Decoders:
    """Old bags hold no definitions, and do not name their distribution, so each is tried."""

    def __init__(self, type_files: Sequence[Path]) -> None:
        self._type_files = TypeFiles(type_files)
        # Making a store takes as long as decoding thousands of messages, so topics share them.
        self._fitted: dict[tuple[str, str], list[Typestore]] = {}

    def fitting(self, stream: Stream, examples: Iterable[bytes]) -> Decoder | None:
        """The first that decodes one of a stream's messages."""
        fitted = self._fitted.setdefault((stream.type, stream.definition), [])
        for data in examples:
            untried = typestores(stream.type, stream.definition, self._type_files)
            for store in chain(fitted, untried):
                with suppress(Exception):  # rosbags fails in many ways on a type beyond it
                    decode = _decoding(store, stream.encoding, data)
                    decode(data, stream.type)
                    if store not in fitted:
                        fitted.append(store)
                    return Decoder(store, decode)
        return None


def _decoding(store: Typestore, encoding: str, example: bytes) -> Decode:
    if encoding == "ros1":
        return store.deserialize_ros1
    if not example.startswith(zstandard.FRAME_HEADER):
        return store.deserialize_cdr
    # rosbag2 can compress each message. Only the metadata says so, and that may be missing.
    zstd = zstandard.ZstdDecompressor()
    return lambda data, name: store.deserialize_cdr(zstd.decompressobj().decompress(data), name)
