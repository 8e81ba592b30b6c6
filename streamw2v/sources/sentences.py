"""Python's sentences to lines of UTF-8. Each check here is in the path of every token."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import filterfalse
from numbers import Integral, Real
from typing import Any

import numpy as np

from streamw2v.errors import UsageError

Sentence = str | Sequence[str | int] | np.ndarray
ReadyToken = Callable[[str | int], str]  # spells a token that holds whitespace

WIDE_SPACES = "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
FLAT = "a sentence is a list of tokens, and the input a list of those: pass [tokens]"
FILES = "to read files, pass files= instead"


class BadSentenceError(UsageError):
    """The message goes after the sentence's position."""

    def at(self, sentences: Any, place: int) -> UsageError:
        """With the row's label too, in a pandas Series."""
        label = sentences.index[place] if hasattr(sentences, "iloc") else place
        labelled = f", labelled {label}," * (str(label) != str(place))
        return UsageError(f"sentences[{place}]{labelled} {self}.")


def line_of(sentence: Any, ready_token: ReadyToken) -> bytes:
    """A text as it is, or a sentence's tokens joined by spaces."""
    if isinstance(sentence, str):
        return sentence.encode(errors="surrogatepass")
    tokens = sentence if type(sentence) is list else _listed(sentence)
    try:
        line = " ".join(tokens)
    except TypeError:
        if not all(issubclass(kind, str | Integral) for kind in set(map(type, tokens))):
            raise _bad_token(tokens) from None
        line = " ".join(map(str, tokens))
    if not (line.isprintable() and line.count(" ") == len(tokens) - 1):
        line = " ".join(map(ready_token, tokens))
    return line.encode(errors="replace")


def plain_lines(sentences: list[Any]) -> list[bytes] | None:
    """`line_of` each list or tuple, with no loop in Python. None if any needs a closer look."""
    try:
        texts = list(map(" ".join, sentences))
        lines = list(map(str.encode, texts))
    except UnicodeError:
        return None
    except TypeError:
        return _lines_of_integers(sentences)
    sizes = list(map(len, sentences))
    gaps = sum(sizes) - len(sizes) + sizes.count(0)
    beyond_ascii = "".join(filterfalse(str.isascii, texts))
    if any(map(beyond_ascii.__contains__, WIDE_SPACES)):
        return None
    return lines if _spaces(b"".join(lines)) == gaps else None


def _spaces(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) <= ord(" ")))


def _lines_of_integers(sentences: list[Any]) -> list[bytes] | None:
    """orjson prints integers several times as fast as `str`."""
    import orjson

    try:
        data = orjson.dumps(sentences)
    except TypeError:
        return None
    if data.translate(None, b"0123456789-,") != b"[%b]" % (b"[]" * len(sentences)):
        return None
    return data[2:-2].replace(b",", b" ").split(b"] [")


def _listed(sentence: Any) -> list[Any]:
    if isinstance(sentence, tuple):
        return list(sentence)
    if isinstance(sentence, np.ndarray) and sentence.ndim:
        return list(sentence.tolist())
    if isinstance(sentence, bytes | bytearray):
        problem = "is bytes; decode it, or open the file in text mode"
    elif isinstance(sentence, os.PathLike | io.IOBase):
        problem = f"is a file; {FILES}"
    elif isinstance(sentence, Mapping):
        problem = f"is a mapping; pass the value that holds the text, from {[*sentence]!r:.80}"
    elif isinstance(sentence, Iterable):
        return list(sentence)
    elif _is_missing(sentence):
        problem = f"is {sentence}; leave out missing values, as pandas does with .dropna()"
    elif isinstance(sentence, Real):
        problem = f"is the number {sentence}; {FLAT}, or turn a column to text with .astype(str)"
    else:
        problem = f"is of type {type(sentence).__name__}; pass a string or a list of tokens"
    raise BadSentenceError(problem)


def _bad_token(tokens: Sequence[Any]) -> BadSentenceError:
    place, token = next(
        pair for pair in enumerate(tokens) if not isinstance(pair[1], str | Integral)
    )
    if _is_missing(token):
        advice = "leave out missing values and padding"
    elif isinstance(token, bytes):
        advice = "decode it"
    elif isinstance(token, list | tuple | np.ndarray):
        advice = "the lists are nested too deep, so pass the inner ones as the sentences"
    else:
        advice = "convert it with str() or int()"
    return BadSentenceError(
        f"has {token!r:.40} ({type(token).__name__}) at [{place}], "
        f"and a token is a string or an integer; {advice}"
    )


def _is_missing(value: Any) -> bool:
    return value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))
