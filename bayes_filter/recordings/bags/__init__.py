"""A bag's messages: every whole one, and a warning for whatever is missing."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from bayes_filter.errors import BayesFilterError, DataError, SetAsideWarning, listing, unknown
from bayes_filter.recordings.message_types import TypeFiles, typestores
from bayes_filter.recordings.storage import Record, Storage, Stream, open_storage
from bayes_filter.recordings.storage.folder import METADATA, find_files, uncompressed
from bayes_filter.signals import Mountings

_UNDECODABLE = (SerdeError, zstandard.ZstdError, IndexError)
_TRIALS = 5  # messages on which definitions are tried, since the first may be a damaged one


class _File(NamedTuple):
    path: Path
    storage: Storage


class _Decoder(NamedTuple):
    store: Typestore
    decode: Callable[[bytes, str], Any]  # takes the bytes and the type's name


@contextmanager
def open_bag(path: Path, types: Sequence[Path] = ()) -> Iterator[Bag]:
    """Open a bag's folder or one file of it. `types` are definition files, or folders of them."""
    found = find_files(path)
    with ExitStack() as stack:
        files = _open_files(found.paths, stack)
        if not found.in_order:
            files = _in_order(files)
        bag = Bag(path, files, types)
        if found.counts and (missing := found.counts - bag.counts):
            which = listing(f"{count:,} on {topic}" for topic, count in missing.items())
            warnings.warn(f"{path} lacks messages that {METADATA} counts: {which}", stacklevel=2)
        yield bag


def _open_files(paths: list[Path], stack: ExitStack) -> list[_File]:
    """A file that cannot be opened is left out if another can: a crash may leave an empty one."""
    files, errors = [], []
    for path in paths:
        try:
            with _reading(path):
                storage = stack.enter_context(open_storage(_decompressed(path, stack)))
        except DataError as error:
            errors.append(error)
            continue
        files.append(_File(path, storage))
        if storage.damage:
            whole = f"{sum(storage.counts.values()):,} whole messages"
            warnings.warn(f"{path} {storage.damage}: read as far as its {whole}", stacklevel=2)
    if not files:
        raise errors[0]
    for problem in errors:
        warnings.warn(f"{problem}; it is left out", stacklevel=2)
    return files


def _decompressed(path: Path, stack: ExitStack) -> Path:
    if uncompressed(path.name) == path.name:
        return path
    plain = Path(stack.enter_context(TemporaryDirectory()), uncompressed(path.name))
    with path.open("rb") as source, plain.open("wb") as target:
        zstandard.ZstdDecompressor().copy_stream(source, target)
    return plain


def _in_order(files: list[_File]) -> list[_File]:
    """By time, as names sort `_10` before `_2`. Two copies of one recording would count twice."""
    files = sorted(files, key=lambda file: file.storage.span)
    heard = [{each.topic for each, count in file.storage.counts.items() if count} for file in files]
    for (one, topics), (other, others) in pairwise(zip(files, heard, strict=True)):
        # Parts may overlap a little where they meet, so each is judged by its middle.
        (first, last), (other_first, other_last) = one.storage.span, other.storage.span
        overlap = 2 * other_first <= first + last and other_first + other_last <= 2 * last
        if overlap and topics & others:
            raise DataError(
                f"{one.path} and {other.path.name} cover the same time, so they are not parts "
                "of one recording; give each file on its own"
            )
    return files


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (BayesFilterError, OSError, ImportError, Warning):
        raise
    except Exception as error:  # Each format's library has errors of its own, and passes on others.
        detail = str(error) or type(error).__name__
        raise DataError(f"{path} is damaged or cut off: {detail}") from error


class Bag:
    """Only the topics that are asked for are decoded, so no other can be in the way."""

    def __init__(self, path: Path, files: list[_File], types: Sequence[Path]) -> None:
        self.path, self._files, self._type_files = path, files, TypeFiles(types)
        self.counts: Counter[str] = Counter()  # each topic's messages, of its chosen type if any
        self.types: dict[str, Counter[str]] = {}  # each topic's messages of each type
        for file in files:
            for stream, count in file.storage.counts.items():
                self.counts[stream.topic] += count
                self.types.setdefault(stream.topic, Counter())[stream.type] += count
        spans = [file.storage.span for file in files if any(file.storage.counts.values())]
        if not spans:
            cut = any(file.storage.damage for file in files)
            raise DataError(f"{path} is {'cut off' if cut else 'empty'}: it holds no messages")
        self.span = min(first for first, _ in spans), max(last for _, last in spans)  # received
        self.size = sum(file.path.stat().st_size for file in files)  # bytes
        self._chosen: dict[str, str] = {}
        self._decoders: dict[Stream, _Decoder] = {}

    def find(self, topic: str) -> str:
        """A topic's name in the bag, with or without the leading slash."""
        for name in topic, f"/{topic}", topic.lstrip("/"):
            if name in self.counts:
                return name
        present = sorted(+self.counts)
        raise DataError(f"{self.path}: {unknown('topic', topic, present)}; or use --remap")

    def choose(self, topic: str, message_type: str | None) -> None:
        """If the topic has messages of this type, read only those, as a subscriber would."""
        if message_type and (count := self.types[topic][message_type]):
            self._chosen[topic], self.counts[topic] = message_type, count

    def type_of(self, topic: str) -> str:
        if topic in self._chosen:
            return self._chosen[topic]
        types = +self.types[topic] or self.types[topic]  # those with messages, if any has
        if len(types) > 1:
            raise DataError(
                f"{self.path}: {topic} has several types: {listing(sorted(types))}; "
                "say which to read with 'type' in the model"
            )
        return next(iter(types))

    def store(self, topic: str) -> Typestore:
        """The definitions under which the topic's messages decode."""
        if not (streams := self._streams(topic)):
            raise DataError(f"{self.path}: the topic {topic} holds no messages")
        return self._decoder(streams[0]).store

    def messages(self, topics: Collection[str], every: int = 1) -> Iterator[tuple[str, int, Any]]:
        """The topic, receive time and content of each message, in the order of receive time.

        `every` takes a sample from all through the bag, of about one message in that many.
        """
        decoders = {s: self._decoder(s).decode for topic in topics for s in self._streams(topic)}
        damaged: Counter[str] = Counter()
        for stream, received, data in self._records(decoders, every):
            try:
                message = decoders[stream](data, stream.type)
            except _UNDECODABLE:
                damaged[stream.topic] += 1
            else:
                yield stream.topic, received, message
        for topic, count in damaged.items():
            problem = f"{count:,} message(s) set aside, which are no whole {self.type_of(topic)}"
            warnings.warn(f"{topic}: {problem}", SetAsideWarning, stacklevel=2)

    def mountings(self, topic: str = "/tf_static") -> Mountings:
        """How the sensors are mounted, by that topic or else by the only one in a namespace."""
        mountings, name = Mountings(), topic.lstrip("/")
        found = [each for each in +self.counts if f"/{each}".endswith(f"/{name}")]
        found = [each for each in found if each.lstrip("/") == name] or found
        with suppress(DataError):  # A scan that needs its mounting will say that it is unknown.
            if len(found) == 1 and self.type_of(found[0]).lower().endswith("/tfmessage"):
                for *_, message in self.messages(found):
                    mountings.add(message)
        return mountings

    def _streams(self, topic: str) -> list[Stream]:
        wanted = topic, self.type_of(topic)
        counts = (item for file in self._files for item in file.storage.counts.items())
        return [each for each, count in counts if count and (each.topic, each.type) == wanted]

    def _records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        for path, storage in self._files:
            if not (expected := sum(storage.counts.get(stream, 0) for stream in streams)):
                continue
            found = 0
            with _reading(path):
                for found, record in enumerate(storage.records(streams, every), 1):  # noqa: B007
                    yield record
            if every == 1 and found < expected:
                raise DataError(
                    f"{path} is damaged: of {expected:,} messages, only {found:,} can be read"
                )

    def _decoder(self, stream: Stream) -> _Decoder:
        if stream not in self._decoders:
            self._decoders[stream] = self._find_decoder(stream)
        return self._decoders[stream]

    def _find_decoder(self, stream: Stream) -> _Decoder:
        """Old bags hold no definitions, and do not name their distribution, so each is tried."""
        if stream.encoding not in ("cdr", "ros1"):
            raise DataError(
                f"{self.path}: {stream.topic} is encoded as {stream.encoding}, "
                "and only ROS messages can be read"
            )
        for _, _, data in islice(self._records([stream]), _TRIALS):
            for store in typestores(stream.type, stream.definition, self._type_files):
                with suppress(Exception):  # rosbags fails in many ways on a type beyond it
                    decode = _decoding(store, stream.encoding, data)
                    decode(data, stream.type)
                    return _Decoder(store, decode)
        raise DataError(
            f"{self.path}: {stream.topic} does not fit any known definition of {stream.type}; "
            "give its .msg file with --types"
        )


def _decoding(store: Typestore, encoding: str, example: bytes) -> Callable[[bytes, str], Any]:
    if encoding == "ros1":
        return store.deserialize_ros1
    if not example.startswith(zstandard.FRAME_HEADER):
        return store.deserialize_cdr
    # rosbag2 can compress each message. Only the metadata says so, and that may be missing.
    zstd = zstandard.ZstdDecompressor()
    return lambda data, name: store.deserialize_cdr(zstd.decompressobj().decompress(data), name)
