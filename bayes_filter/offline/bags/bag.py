"""A bag's messages: every whole one, and a warning for whatever is missing."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import zstandard
from rosbags.serde import SerdeError
from rosbags.typesys.store import Typestore

from bayes_filter.errors import BayesFilterError, DataError, SetAsideWarning, listing, unknown
from bayes_filter.messages.frames import Mountings
from bayes_filter.offline.bags.message_types import TypeFiles, typestores
from bayes_filter.offline.bags.storage import (
    METADATA,
    BagFiles,
    Record,
    Storage,
    Stream,
    find_files,
    open_storage,
    uncompressed,
)

_UNDECODABLE = (SerdeError, zstandard.ZstdError, IndexError)

Decode = Callable[[bytes, str], Any]  # takes a message's bytes and its type's name

_TRIALS = 5  # messages on which definitions are tried, since the first may be a damaged one
_SAMPLED_FILES = 20  # at least, if there are as many


@contextmanager
def open_bag(path: Path, types: Sequence[Path] = ()) -> Iterator[Bag]:
    """Open a bag's folder or one file of it. `types` are definition files, or folders of them."""
    found = find_files(path)
    with ExitStack() as stack:
        bag = Bag(path, _open_files(found, stack), types)
        if found.counts and (missing := found.counts - bag.counts):
            which = listing(f"{count:,} on {topic}" for topic, count in missing.items())
            warnings.warn(f"{path} lacks messages that {METADATA} counts: {which}", stacklevel=2)
        yield bag


class Bag:
    """Only the topics that are asked for are decoded, so no other can be in the way."""

    def __init__(self, path: Path, files: list[_OpenFile], types: Sequence[Path]) -> None:
        self.path, self._files, self._decoders = path, files, _Decoders(types)
        self.counts: Counter[str] = Counter()  # each topic's messages, of its chosen type if any
        self.types: dict[str, Counter[str]] = {}  # each topic's messages of each type
        self._heard: dict[tuple[str, str], list[Stream]] = {}  # by topic and type
        totals: Counter[Stream] = Counter()
        for file in files:
            totals.update(file.storage.counts)
        for stream, count in totals.items():
            self.counts[stream.topic] += count
            self.types.setdefault(stream.topic, Counter())[stream.type] += count
            if count:
                self._heard.setdefault((stream.topic, stream.type), []).append(stream)
        spans = [file.storage.span for file in files if any(file.storage.counts.values())]
        if not spans:
            why = "damaged or cut off" if any(file.storage.damage for file in files) else "empty"
            raise DataError(f"{path} is {why}: it holds no messages")
        self.span = min(first for first, _ in spans), max(last for _, last in spans)  # received
        self.size = sum(file.path.stat().st_size for file in files)  # bytes
        self._chosen: dict[str, str] = {}
        self._found: dict[Stream, _Decoder] = {}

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
            problem = (
                f"{count:,} message(s) set aside, as they do not decode as {self.type_of(topic)}"
            )
            warnings.warn(f"{topic}: {problem}", SetAsideWarning, stacklevel=2)

    def mountings(self, topic: str = "/tf_static") -> Mountings:
        """How the sensors are mounted, by that topic and by what never changes on the /tf by it."""
        mountings = Mountings(lambda: self._transforms(topic.removesuffix("_static")))
        for message in self._transforms(topic):
            mountings.add(message)
        return mountings

    def _transforms(self, topic: str) -> Iterator[Any]:
        """The messages of that topic, or else of the only one of its name in a namespace."""
        name = topic.lstrip("/")
        found = [each for each in +self.counts if f"/{each}".endswith(f"/{name}")]
        found = [each for each in found if each.lstrip("/") == name] or found
        with suppress(DataError):  # A scan that needs its mounting will say that it is unknown.
            if len(found) == 1 and self.type_of(found[0]).lower().endswith("/tfmessage"):
                yield from (message for *_, message in self.messages(found))

    def _streams(self, topic: str) -> list[Stream]:
        return self._heard.get((topic, self.type_of(topic)), [])

    def _records(self, streams: Collection[Stream], every: int = 1) -> Iterator[Record]:
        counted = [
            (path, storage, count)
            for path, storage in self._files
            if (count := sum(storage.counts.get(stream, 0) for stream in streams))
        ]
        # A sample takes at least one run of messages from a file, so of many files it skips some.
        stride = max(1, min(every, len(counted) // _SAMPLED_FILES))
        for path, storage, expected in counted[::stride]:
            found = 0
            with _blaming(path):
                for record in storage.records(streams, every // stride):
                    found += 1
                    yield record
            if every == 1 and found < expected:
                raise DataError(
                    f"{path} is damaged: of {expected:,} messages, only {found:,} can be read"
                )

    def _decoder(self, stream: Stream) -> _Decoder:
        if stream in self._found:
            return self._found[stream]
        if stream.encoding not in ("cdr", "ros1"):
            raise DataError(
                f"{self.path}: {stream.topic} is encoded as {stream.encoding}, "
                "and only ROS messages can be read"
            )
        examples = (data for _, _, data in islice(self._records([stream]), _TRIALS))
        if not (decoder := self._decoders.fitting(stream, examples)):
            raise DataError(
                f"{self.path}: {stream.topic} does not fit any known definition of {stream.type}; "
                "give its .msg file with --types"
            )
        self._found[stream] = decoder
        return decoder


class _OpenFile(NamedTuple):
    path: Path
    storage: Storage


def _open_files(found: BagFiles, stack: ExitStack) -> list[_OpenFile]:
    """A file that cannot be opened is left out if another can: a crash may leave an empty one."""
    files, errors = [], []
    for path in found.paths:
        try:
            if not path.stat().st_size:
                raise DataError(f"{path} is empty, as when a recording is cut off at its start")
            with _blaming(path):
                storage = stack.enter_context(open_storage(_decompressed(path, stack)))
        except DataError as error:
            errors.append(error)
            continue
        files.append(_OpenFile(path, storage))
        if storage.damage:
            whole = f"{sum(storage.counts.values()):,} whole messages"
            warnings.warn(f"{path} {storage.damage}: read as far as its {whole}", stacklevel=2)
    if not files:
        raise errors[0]
    for problem in errors:
        warnings.warn(f"{problem}; it is left out", stacklevel=2)
    return files if found.in_order else _in_order(files)


def _decompressed(path: Path, stack: ExitStack) -> Path:
    if uncompressed(path.name) == path.name:
        return path
    plain = Path(stack.enter_context(TemporaryDirectory()), uncompressed(path.name))
    with path.open("rb") as source, plain.open("wb") as target:
        zstandard.ZstdDecompressor().copy_stream(source, target)
    return plain


def _in_order(files: list[_OpenFile]) -> list[_OpenFile]:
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
def _blaming(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong with a file's content into an error that names the file."""
    try:
        yield
    except (BayesFilterError, OSError, ImportError, Warning):
        raise
    except Exception as error:  # Each format's library has errors of its own, and passes on others.
        detail = str(error) or type(error).__name__
        raise DataError(f"{path} is damaged or cut off: {detail}") from error


class _Decoder(NamedTuple):
    store: Typestore
    decode: Decode


class _Decoders:
    """Old bags hold no definitions, and do not name their distribution, so each is tried."""

    def __init__(self, type_files: Sequence[Path]) -> None:
        self._type_files = TypeFiles(type_files)
        # Making a store takes as long as decoding thousands of messages, so topics share them.
        self._fitted: dict[tuple[str, str | None], list[Typestore]] = {}

    def fitting(self, stream: Stream, examples: Iterable[bytes]) -> _Decoder | None:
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
                    return _Decoder(store, decode)
        return None


def _decoding(store: Typestore, encoding: str, example: bytes) -> Decode:
    if encoding == "ros1":
        return store.deserialize_ros1
    if not example.startswith(zstandard.FRAME_HEADER):
        return store.deserialize_cdr
    # rosbag2 can compress each message. Only the metadata says so, and that may be missing.
    zstd = zstandard.ZstdDecompressor()
    return lambda data, name: store.deserialize_cdr(zstd.decompressobj().decompress(data), name)
