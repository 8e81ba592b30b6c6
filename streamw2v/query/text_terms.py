"""The terms of many texts, each a string or a list of tokens."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby
from typing import TYPE_CHECKING

from streamw2v.errors import UsageError
from streamw2v.query.vocabulary import Vocabulary, Word
from streamw2v.settings import Settings
from streamw2v.text.characters import ready_token

if TYPE_CHECKING:
    from streamw2v.text.records import RecordReader

# Reading so many characters in Python takes about as long as loading the compiled tokenizer.
CHARACTERS_BEFORE_KERNELS = 200_000
FEWEST_FOR_KERNELS = 1000  # characters in one call

Texts = Iterable[str | Word | Iterable[Word]]
Text = str | list[str]


def listed_texts(texts: Texts) -> list[Text]:
    """Checked, and in lists, which can be read more than once. A number alone is an item's id."""
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise UsageError("embed takes a list of texts; put a single text in a list.")
    if hasattr(texts, "columns"):  # a table, which would give the names of its columns
        raise UsageError("embed takes a list of texts; give it one column, as in df['text'].")
    return [text if type(text) is str else _checked(text, at) for at, text in enumerate(texts)]


def terms_of(vocabulary: Vocabulary, texts: Sequence[Text], compiles: bool) -> list[list[str]]:
    """As the model reads them. Much text goes through kernels, if it `compiles` or has them."""
    tokens = set(chain.from_iterable(text for text in texts if not isinstance(text, str)))
    stored = {token: _stored(vocabulary, token) for token in tokens}
    read = iter(_read(vocabulary, [text for text in texts if isinstance(text, str)], compiles))
    return [
        next(read) if isinstance(text, str) else [*map(stored.__getitem__, text)] for text in texts
    ]


class _Bulk:
    """The compiled tokenizer for some settings, once enough text has come to repay loading it."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._characters = settings, 0
        self._reader: RecordReader | None = None

    def split(self, texts: list[str], compiles: bool) -> list[list[str]] | None:
        self._characters += (size := sum(map(len, texts)))
        if size < FEWEST_FOR_KERNELS or self._characters < CHARACTERS_BEFORE_KERNELS:
            return None
        from streamw2v.native.loader import NotCompiledError, may_compile
        from streamw2v.text.records import RecordReader

        before = may_compile.set(compiles)
        try:
            self._reader = self._reader or RecordReader(self._settings)
            return [tokens for batch in self._reader.of_texts(texts) for tokens in batch.tokens]
        except NotCompiledError:
            self._characters = 0
            return None
        finally:
            may_compile.reset(before)


_bulk = lru_cache(maxsize=8)(_Bulk)


def _read(vocabulary: Vocabulary, texts: list[str], compiles: bool) -> list[list[str]]:
    if texts and vocabulary.speller.holds_items and not vocabulary.from_file:
        return [_items(vocabulary, text) for text in texts]
    is_cut_by_rules = vocabulary.settings.tokenizer == "words"
    split = _bulk(vocabulary.settings).split(texts, compiles) if is_cut_by_rules else None
    terms = [*map(vocabulary.join_phrases, split)] if split else [*map(vocabulary.terms, texts)]
    if is_cut_by_rules and (ready := _ready_tokens(vocabulary, texts, terms)):
        for place, text in enumerate(texts):
            if not ready.isdisjoint(pieces := text.split()):
                runs = groupby(pieces, ready.__contains__)
                terms[place] = [
                    term
                    for is_ready, run in runs
                    for term in (run if is_ready else vocabulary.terms(" ".join(run)))
                ]
    return terms


def _items(vocabulary: Vocabulary, text: str) -> list[str]:
    """One item, whose name may hold spaces, or else items between spaces."""
    if vocabulary.exact_row(whole := ready_token(text.strip())) is not None:
        return [whole]
    return [_stored(vocabulary, piece) for piece in text.split()]


def _ready_tokens(vocabulary: Vocabulary, texts: list[str], terms: list[list[str]]) -> set[str]:
    """The ids among the texts that the model learned from lists, and the tokenizer has changed."""
    changed = set(" ".join(texts).split()).difference(*terms)
    known = (piece for piece in changed if vocabulary.exact_row(piece) is not None)
    return {piece for piece in known if vocabulary.terms(piece) != [piece]}


def _checked(text: object, position: int) -> Text:
    if isinstance(text, Word):
        return str(text) if isinstance(text, str) else [str(text)]
    if isinstance(text, Iterable) and not isinstance(text, bytes | Mapping):
        tokens = list(text)
        if not (wrong := [token for token in tokens if not isinstance(token, Word)]):
            return [*map(str, tokens)]
        fault = f"holds {wrong[0]!r:.40}"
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
