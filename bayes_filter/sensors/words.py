"""A string -> its words, in any script."""

import re
import unicodedata
from itertools import pairwise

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
