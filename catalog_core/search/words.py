"""Text as the words that are searched: split, in lower case and without accents."""

import re
import unicodedata
from functools import cache, lru_cache

# Marks that people leave out when they type: Latin, Greek and Cyrillic accents, Hebrew and Arabic vowels.
_ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f]"
_STRUCK = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean need no spaces between words.
_UNSPACED = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
# On a text's shape. Capitals end a word before one that starts with a capital, but `IDs` is one word.
_WORD = re.compile(r"A+(?=Aaa)|A+[a0]*|[a0]+|u+")


class _Shapes(dict[int, str]):
    """A character's kind: `A` capital, `a` other letter, `0` digit, `u` of an unspaced script, or a space."""

    def __missing__(self, code: int) -> str:
        kind = unicodedata.category(chr(code))
        if kind[0] not in "LMN":
            shape = " "
        elif code > 0x7F and _pattern(_UNSPACED).match(chr(code)):
            shape = "u"
        else:
            shape = "A" if kind == "Lu" else "0" if kind[0] == "N" else "a"
        return self.setdefault(code, shape)


_SHAPES = _Shapes()


def words(text: str) -> list[str]:
    """The words of a text. A run of Chinese, say, is one word with a space between its characters."""
    text = _without_accents(text)
    return [
        " ".join(text[slice(*found.span())]) if found[0][0] == "u" else _lower(text[slice(*found.span())])
        for found in _WORD.finditer(text.translate(_SHAPES))
    ]


@lru_cache(maxsize=1 << 16)
def spaced(text: str) -> str:
    """The words of a text with spaces between them, as they are indexed."""
    if " " in text:
        return " ".join(filter(None, map(spaced, text.split())))
    if text.isascii() and text.islower():
        return " ".join(text.encode().translate(_ASCII_WORDS).decode().split())
    return " ".join(words(text))


_ASCII_WORDS = bytes(code if chr(code).isalnum() else 32 for code in range(256))


def is_unspaced(word: str) -> bool:
    return _SHAPES[ord(word[0])] == "u"


@lru_cache(maxsize=1 << 16)
def squashed(text: str) -> str:
    """What filters compare: `Customer ID`, `customerId` and `customer_id` are the same."""
    return "".join(_lower(_without_accents(text)).split()).replace("_", "").replace("-", "")


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    whole = text.encode(errors="replace").decode()  # SQLite takes no lone surrogate.
    return unicodedata.normalize("NFC", _pattern(_ACCENTS).sub("", unicodedata.normalize("NFKD", whole)))


def _lower(text: str) -> str:
    return text.lower() if text.isascii() else text.casefold().translate(_STRUCK)


@cache
def _pattern(source: str) -> re.Pattern[str]:
    """Wide character classes are slow to compile, and most searches need none."""
    return re.compile(source)
