"""The terms of many texts, each a string or a list of tokens."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, count, groupby, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.errors import UsageError
from streamw2v.query.spelling.index import spans
from streamw2v.query.vocabulary import Vocabulary, Word
from streamw2v.query.words import NO_ROW, pick
from streamw2v.settings import Settings
from streamw2v.text.characters import ready_token

if TYPE_CHECKING:
    from streamw2v.text.records import RecordReader

# Reading so many characters in Python takes about as long as loading the compiled tokenizer.
CHARACTERS_BEFORE_KERNELS = 100_000
FEWEST_FOR_KERNELS = 1000  # characters in one call

Texts = Iterable[str | Word | Iterable[Word]]
Text = str | list[str]

_STRETCH = re.compile(r".{1,200000}\S*", re.DOTALL)  # of a text too long to split at once


class TextTerms(NamedTuple):
    """The terms of some texts, end to end. Work on a word is done once, however often it comes."""

    words: list[str]  # each of them once
    places: Array  # of each term in `words`
    sizes: Array  # of each text, in terms

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]]) -> "TextTerms":
        terms = list(chain.from_iterable(texts))
        place_of = dict(zip(dict.fromkeys(terms), count()))
        places = np.fromiter(map(place_of.__getitem__, terms), np.int32, len(terms))
        return cls(list(place_of), places, np.fromiter(map(len, texts), np.intp, len(texts)))

    def owners(self) -> Array:
        """Each term's text."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int32), self.sizes)

    def lists(self) -> list[list[str]]:
        terms = iter(pick(self.words, self.places))
        return [list(islice(terms, size)) for size in self.sizes.tolist()]

    def replaced(self, readings: Sequence[Sequence[str]]) -> "TextTerms":
        """With the terms of its reading, which may be any number, in each word's place."""
        words, places, sizes = TextTerms.of(readings)
        stops, sizes = sizes.cumsum()[self.places], sizes[self.places]
        totals = np.bincount(self.owners(), sizes, len(self.sizes)).astype(np.intp)
        return TextTerms(words, places[spans(stops - sizes, stops)], totals)


def listed_texts(texts: Texts) -> list[Text]:
    """Checked, and in lists, which can be read more than once. A number alone is an item's id."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise UsageError("embed takes a list of texts; put a single text in a list.")
    if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # which give only their keys
        raise UsageError(
            "embed takes a list of texts; give it one column, as in df['text'], or .values()."
        )
    return [text if type(text) is str else _checked(text, at) for at, text in enumerate(texts)]


def terms_of(vocabulary: Vocabulary, texts: Sequence[Text], compiles: bool) -> TextTerms:
    """As the model reads them. Much text goes through kernels, if it `compiles` or has them."""
    if vocabulary.speller.holds_items and not vocabulary.from_file:
        texts = [_items(vocabulary, text) if isinstance(text, str) else text for text in texts]
    read = _read(vocabulary, [text for text in texts if isinstance(text, str)], compiles)
    if len(read.sizes) == len(texts):
        return read
    given = TextTerms.of([text for text in texts if not isinstance(text, str)])
    given = given.replaced([[_stored(vocabulary, token)] for token in given.words])
    if not len(read.sizes):
        return given
    strings, lists = iter(read.lists()), iter(given.lists())
    return TextTerms.of([next(strings if isinstance(text, str) else lists) for text in texts])


class _Bulk:
    """The compiled tokenizer for some settings, once enough text has come to repay loading it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._characters = settings, 0
        self._reader: RecordReader | None = None

    def split(self, texts: list[str], compiles: bool) -> TextTerms | None:
        self._characters += (size := sum(map(len, texts)))
        if size < FEWEST_FOR_KERNELS or self._characters < CHARACTERS_BEFORE_KERNELS:
            return None
        from streamw2v.model.lexicon import Lexicon
        from streamw2v.native.loader import NotCompiledError, may_compile
        from streamw2v.query.lines import numbered
        from streamw2v.text.records import RecordReader, Records

        before = may_compile.set(compiles)
        try:
            self._reader = self._reader or RecordReader(self._settings)
            raw = [text.encode(errors="surrogatepass") for text in texts]
            return TextTerms(*numbered(Records(self._reader, "", (), raw).token_lines, Lexicon()))
        except NotCompiledError:
            self._characters = 0
            return None
        finally:
            may_compile.reset(before)


_bulk = lru_cache(maxsize=8)(_Bulk)


def _read(vocabulary: Vocabulary, texts: list[str], compiles: bool) -> TextTerms:
    if not (terms := _bulk(vocabulary.settings).split(texts, compiles)):
        terms = TextTerms.of([*map(vocabulary.terms, texts)])
    elif vocabulary.from_file:
        terms = terms.replaced([vocabulary.join_phrases([word]) for word in terms.words])
    elif vocabulary.settings.phrases:
        terms = _with_phrases(vocabulary, terms)
    if vocabulary.settings.tokenizer != "words":
        return terms
    if not (ready := _ready_tokens(vocabulary, texts, terms.words)):
        return terms
    lists = terms.lists()
    for place, text in enumerate(texts):
        if not ready.isdisjoint(pieces := text.split()):
            lists[place] = [
                term
                for is_ready, run in groupby(pieces, ready.__contains__)
                for term in (run if is_ready else vocabulary.terms(" ".join(run)))
            ]
    return TextTerms.of(lists)


def _with_phrases(vocabulary: Vocabulary, terms: TextTerms) -> TextTerms:
    """All texts in one call, with a line end after each, which is part of no phrase."""
    ended = np.insert(terms.places, terms.sizes.cumsum(), len(terms.words))
    joined = " ".join(vocabulary.join_phrases(pick([*terms.words, "\n"], ended)))
    return TextTerms.of([line.split() for line in joined.split("\n")[:-1]])


def _items(vocabulary: Vocabulary, text: str) -> list[str]:
    """One item, whose name may hold spaces, or else items between spaces."""
    whole = ready_token(text.strip())
    return text.split() if vocabulary.exact_row(whole) is None else [whole]


def _ready_tokens(vocabulary: Vocabulary, texts: list[str], words: list[str]) -> set[str]:
    """The ids among the texts that the model learned from lists, and the tokenizer has changed."""
    pieces: set[str] = set()
    for stretch in _STRETCH.finditer(" ".join(texts)):
        pieces.update(stretch[0].split())
    changed = list(pieces.difference(words))
    known = pick(changed, np.flatnonzero(vocabulary.exact_rows(changed) != NO_ROW))
    return {piece for piece in known if vocabulary.terms(piece) != [piece]}


def _checked(text: object, position: int) -> Text:
    if isinstance(text, Word):
        return str(text) if isinstance(text, str) else [str(text)]
    if isinstance(text, Iterable) and not isinstance(text, bytes | Mapping):
        kinds = set(map(type, tokens := list(text)))
        if all(issubclass(kind, Word) for kind in kinds):
            return tokens if kinds == {str} else [*map(str, tokens)]
        fault = f"holds {next(token for token in tokens if not isinstance(token, Word))!r:.40}"
    else:
        fault = f"is {text!r:.40}"
    raise UsageError(
        f"The text at position {position} {fault}, and embed takes strings or lists of tokens; "
        'drop it, or put "" in its place.'
    )


def _stored(vocabulary: Vocabulary, token: str) -> str:
    if vocabulary.exact_row(token) is not None:
        return token
    row = vocabulary.find(token)
    return token if row is None else vocabulary.words[row]
