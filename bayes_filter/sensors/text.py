"""The kind that reads strings: naive Bayes over their words."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise, repeat
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from bayes_filter.arrays import Array, Floats, Ints
from bayes_filter.entries import Entry, Schema, Tree, choice, section, setting
from bayes_filter.errors import BadReading, ModelError, quote, within
from bayes_filter.names import Names, is_missing, text_of
from bayes_filter.probabilities import MAX_ENTRIES, numbers
from bayes_filter.sensors.kind import ByState, Kind
from bayes_filter.sensors.tabular import RowSampler
from bayes_filter.sensors.value_types import Encoded, Plotted, factorise
from bayes_filter.sensors.weights import Weights

MAX_CHARACTERS = 100_000
MODELS = ("multinomial", "bernoulli")
_SAMPLED_WORDS = 5


class Text(Kind):
    """Reads strings. Words that it does not know are ignored."""

    schema: ClassVar[Schema] = {
        "text": section(
            "Word counts, for reading strings.",
            {
                "model": choice(MODELS, "Default: multinomial."),
                "smoothing": setting("number string", "Added to every count. Default: 1."),
                "documents": setting(
                    "array object", "For bernoulli, each state's number of texts."
                ),
                "counts": setting("array object", "For each state, {word: count}."),
            },
        )
    }
    needs_labels = True  # its counts are smoothed, so a step of EM could lower the likelihood
    dtype = object
    cells = "text"

    def __init__(
        self,
        words: Iterable[str],
        counts: ArrayLike,
        *,
        documents: ArrayLike | None = None,
        smoothing: float = 1.0,
    ) -> None:
        """`counts`, states × words, is how often each word came up: the multinomial model.

        Given `documents`, each state's number of texts, it is how many of them held the word:
        the Bernoulli model, in which a word's absence is evidence too.
        """
        self.words, self.counts, self.smoothing = tuple(words), numbers(counts), smoothing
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
            base, logs = np.zeros(self.size), np.log(self.probabilities())
        elif self.documents.shape == (self.size,) and (self.documents >= self.counts.T).all():
            without = np.log1p(-np.minimum(self.probabilities(), 1 - 1e-16))
            base, logs = without.sum(axis=1), np.log(self.probabilities()) - without
        else:
            raise ModelError("each state needs a number of documents, at least its highest count")
        self._wordless = base  # the log-likelihoods of a text with no known word
        self._gains = np.vstack([logs.T, np.zeros(self.size)])  # of each word, and of any other

    def probabilities(self) -> Floats:
        """In each state, that the next word is each word; or, if Bernoulli, that a text has it."""
        smoothed = self.counts + self.smoothing
        if self.documents is None:
            return smoothed / smoothed.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]
        return smoothed / (self.documents[:, None] + 2 * self.smoothing)

    def encode(self, value: Any) -> str | None:
        if is_missing(value):
            return None
        if len(text := text_of(value)) > MAX_CHARACTERS:
            raise BadReading(f"{len(text):,} characters is over the limit of {MAX_CHARACTERS:,}")
        return text

    def encode_all(self, values: Any) -> Encoded:
        texts = values.tolist() if hasattr(values, "tolist") else list(values)
        all_text = set(map(type, texts)) == {str}
        if all_text and all(map(str.strip, texts)) and max(map(len, texts)) <= MAX_CHARACTERS:
            return Encoded(np.array(texts, object))
        return super().encode_all(values)

    def score(self, readings: Array) -> Floats:
        texts, index = factorise(readings)
        words, lengths = self._words_of(texts)
        places = map(self._places.get, words, repeat(len(self.words)))
        gains = self._gains.take(np.fromiter(places, np.int64, len(words)), axis=0)
        logs = np.tile(self._wordless, (len(texts), 1))
        if (worded := np.flatnonzero(lengths)).size:
            logs[worded] += np.add.reduceat(gains, (lengths.cumsum() - lengths)[worded])
        return logs.take(index, axis=0).T

    def _words_of(self, texts: Sequence[str]) -> tuple[list[str], Ints]:
        """The words that count in all the texts, end to end, and how many each text has."""
        split: list[Any] = list(map(tokenise, texts))
        if self.documents is not None:
            split = list(map(dict.fromkeys, split))
        return list(chain.from_iterable(split)), np.fromiter(map(len, split), np.int64, len(split))

    def sample(self, states: Ints, random: np.random.Generator) -> Array:
        words, probabilities = np.array(self.words, object), self.probabilities()
        chosen: Iterable[Array]
        if self.documents is None:
            drawn = RowSampler(probabilities).draw_all(states.repeat(_SAMPLED_WORDS), random)
            chosen = drawn.reshape(-1, _SAMPLED_WORDS)
        else:
            chosen = (random.random(len(words)) < probabilities[state] for state in states)
        return np.array([" ".join(words[each]) or "." for each in chosen], object)

    def fit(self, readings: Array, weights: Weights) -> Text:
        """It learns its words too. If the readings hold none, it stays as it is."""
        words, lengths = self._words_of(readings.tolist())
        if not (places := {word: place for place, word in enumerate(sorted(set(words)))}):
            return self
        within(self.size * len(places), MAX_ENTRIES, "entries in a table")
        columns = np.fromiter(map(places.__getitem__, words), np.int64, len(words))
        counts = weights.at(np.arange(len(lengths)).repeat(lengths)).counts(columns, len(places))
        documents = None if self.documents is None else np.maximum(weights.totals, counts.max(1))
        return Text(places, counts, documents=documents, smoothing=self.smoothing)

    @classmethod
    def blank(cls, size: int, model: str = "multinomial", smoothing: float = 1.0) -> Text:
        documents = np.zeros(size) if model == "bernoulli" else None
        return cls(["none"], np.zeros((size, 1)), documents=documents, smoothing=smoothing)

    @property
    def settings(self) -> dict[str, Any]:
        return {"model": "multinomial" if self.documents is None else "bernoulli"}

    @classmethod
    def from_entry(cls, entry: Entry, by_state: ByState) -> Text:
        text = entry["text"]
        documents = None
        if cls.settings_in(entry).get("model") == "bernoulli":
            documents = by_state.each(text["documents"], lambda each: each.number)
        elif "documents" in text:
            raise text["documents"].error("'documents' goes with 'model: bernoulli'")
        rows = by_state.each(text["counts"], _word_counts)
        places: dict[str, int] = {}
        for word in chain.from_iterable(rows):  # a loop lets other threads run meanwhile
            places.setdefault(word, len(places))
        within(len(rows) * len(places), MAX_ENTRIES, "entries in a table")
        counts = np.zeros((len(rows), len(places)))
        for row, counted in zip(counts, rows, strict=True):
            row[[places[word] for word in counted]] = list(counted.values())
        smoothing = text["smoothing"].number if "smoothing" in text else 1.0
        with text.blame():
            return cls(places, counts, documents=documents, smoothing=smoothing)

    @classmethod
    def settings_in(cls, entry: Entry) -> dict[str, Any]:
        return {"model": entry["text"]["model"].text} if "model" in entry["text"] else {}

    def to_entry(self, states: Names) -> Tree:
        text = self.settings | {"smoothing": float(self.smoothing)}
        if self.documents is not None:
            text["documents"] = dict(zip(states, self.documents.tolist(), strict=True))
        counts = [
            {self.words[at]: row[at] for at in (-row).argsort(kind="stable") if row[at]}
            for row in self.counts
        ]
        # A word that never came up still takes its share of the smoothing.
        counts[0] |= {self.words[at]: 0 for at in np.flatnonzero(~self.counts.any(axis=0))}
        return {"text": text | {"counts": dict(zip(states, counts, strict=True))}}

    @property
    def summary(self) -> str:
        return f"{self.settings['model']} text, counts plus {self.smoothing:g}"

    def plotted(self, readings: Array) -> Plotted:
        """The state that each text speaks for most."""
        return Plotted(self.score(readings).argmax(axis=0))


def _word_counts(entry: Entry) -> dict[str, float]:
    counts: dict[str, float] = {}
    for written, count in entry.mapping.items():
        tokens = tokenise(written)
        # A pair of Han characters comes back as each of them, and then the pair.
        if not tokens or (len(tokens) > 1 and tokens[-1] != "".join(tokens[:-1])):
            raise count.error(f"{quote(written)} is not one word, so it would never be seen")
        counts[tokens[-1]] = counts.get(tokens[-1], 0.0) + count.number
    return counts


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
