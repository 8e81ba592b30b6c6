"""Python's sentences to lines of UTF-8. Each check here is in the path of every token."""

import io
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from streamw2v.errors import UsageError

Sentence = str | Sequence[str | int] | np.ndarray
ReadyToken = Callable[[str | int], str]  # spells a token that holds whitespace

FLAT = "a sentence is a list of tokens, and the input a list of those: pass [tokens]"
FILES = "to read files, pass files= instead"

_CONTROLS_JOINED = bytes.maketrans(bytes(range(ord(" "))), b"_" * ord(" "))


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
    # Going over ASCII for its control characters is quicker than asking whether it has any.
    if line.count(" ") >= len(tokens) or not (line.isascii() or line.isprintable()):
        line = " ".join(map(ready_token, tokens))
    return line.encode(errors="replace").translate(_CONTROLS_JOINED)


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
