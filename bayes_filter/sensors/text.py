"""The text sensor: naive Bayes over the words of a string, in any script."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from bayes_filter.arrays import Floats
from bayes_filter.errors import BadReading, ModelError
from bayes_filter.labels import text_of
from bayes_filter.probabilities import numbers
from bayes_filter.sensors.encoding import Kind

MAX_CHARACTERS = 100_000

_ASCII_WORDS = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256)).lower()
# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]+)"
)


def tokenise(text: str) -> list[str]:
    """Runs of letters and digits, in lower case; in unspaced scripts, characters and pairs."""
    if text.isascii():
        return text.encode().translate(_ASCII_WORDS).decode().split()
    text = unicodedata.normalize("NFKC", text).casefold()
    # re's \w would cut Devanagari and its kin apart at each vowel mark.
    text = "".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in text)
    tokens: list[str] = []
    for place, piece in enumerate(_UNSPACED.split(text)):
        tokens += [*piece, *map("".join, pairwise(piece))] if place % 2 else piece.split()
    return tokens


class Text(Kind):
    """Reads strings. Words that it does not know are ignored.

    `counts[state][word]` is how often the word came up: the multinomial model. Given
    `documents`, each state's number of texts, it is how many of them held the word:
    the Bernoulli model, in which a word's absence is evidence too.
    """

    dtype = object

    def __init__(
        self,
        words: Sequence[str],
        counts: Any,
        *,
        documents: Sequence[float] | Floats | None = None,
        smoothing: float = 1.0,
    ) -> None:
        self.words, self.counts, self.smoothing = list(words), numbers(counts), smoothing
        self.documents = None if documents is None else numbers(documents)
        self.size = len(self.counts)
        self._places = {word: place for place, word in enumerate(self.words)}
        if not self.words or self.counts.shape != (self.size, len(self._places)):
            raise ModelError("expected a count for each state and each distinct word")
        if not (np.isfinite(self.counts).all() and (self.counts >= 0).all()):
            raise ModelError("counts must be finite and not negative")
        if not 0 < smoothing < np.inf:
            raise ModelError("smoothing must be above 0", "smoothing")
        if self.documents is None:
            self._base, self._logs = np.zeros(self.size), np.log(self.chances())
            return
        if self.documents.shape != (self.size,) or not (self.documents >= self.counts.T).all():
            raise ModelError("each state needs a number of documents, at least its highest count")
        without = np.log1p(-np.minimum(self.chances(), 1 - 1e-16))
        self._base, self._logs = without.sum(axis=1), np.log(self.chances()) - without

    def chances(self) -> Floats:
        """In each state, that the next word is each word; or, if Bernoulli, that a text has it."""
        smoothed = self.counts + self.smoothing
        if self.documents is None:
            return smoothed / smoothed.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
        return smoothed / (self.documents[:, None] + 2 * self.smoothing)

    def encode(self, value: Any) -> tuple[int, ...] | None:
        if value is None or (isinstance(value, float) and value != value):
            return None
        if len(text := text_of(value)) > MAX_CHARACTERS:
            raise BadReading(f"{len(text):,} characters is over the limit of {MAX_CHARACTERS:,}")
        if not text.strip():
            return None
        known = [place for place in map(self._places.get, tokenise(text)) if place is not None]
        return tuple(known if self.documents is None else dict.fromkeys(known))

    def score(self, readings: Any) -> Floats:
        if isinstance(readings, tuple):
            return self.score([readings])[:, 0]
        lengths = np.fromiter(map(len, readings), np.int64, len(readings))
        logs = np.repeat(self._base[:, None], len(readings), axis=1)
        if (worded := np.flatnonzero(lengths)).size:
            words = self._logs.take(np.fromiter(chain.from_iterable(readings), np.int64), axis=1)
            logs[:, worded] += np.add.reduceat(words, (lengths.cumsum() - lengths)[worded], axis=1)
        return logs
