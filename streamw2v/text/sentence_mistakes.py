"""Notices Python input that could be read as sentences, but was surely not meant to be."""

import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from streamw2v.errors import UsageError
from streamw2v.settings import Settings
from streamw2v.sources.sentences import FILES, FLAT
from streamw2v.text.tokenizer import Tokenizer

SAMPLE = 200  # sentences that are looked at closely
BEYOND_CHANCE = 20  # a trained model may get fewer different single words, as a small batch
WARN_AFTER = 10_000  # sentences of one word, from a stream that may never end
FEWEST_ROWS, WORDS_IN_A_TEXT = 5, 3

_FILE_NAME = re.compile(r"\S*\.(?:txt|log|[ct]sv|jsonl?|gz|bz2|xz|zst|zip)", re.IGNORECASE)

log = logging.getLogger(__name__)


def check_container(sentences: Any) -> None:
    """Refuses what iterates over something other than its texts."""
    if isinstance(sentences, str | bytes | os.PathLike):
        problem = f"one {type(sentences).__name__}; put a single sentence in a list, or, {FILES}"
    elif columns := [*getattr(sentences, "column_names", getattr(sentences, "columns", ()))]:
        problem = f"a table; pass the column of text, as table[NAME], from {columns!r:.200}"
    elif isinstance(sentences, Mapping):
        problem = "a mapping, which gives only its keys; pass its .values(), or one of them"
    elif not (isinstance(sentences, Iterable) or hasattr(sentences, "__getitem__")):
        problem = f"of type {type(sentences).__name__}; pass a list of strings or of token lists"
    else:
        return
    raise UsageError(f"sentences is {problem}.")


def check_collection(sentences: Iterable[Any], settings: Settings, is_blank: bool) -> None:
    """Refuses file names, records, and sentences in which no word has a neighbour.

    `is_blank` says that the model has no vectors yet.
    """
    sample = list(islice(sentences, SAMPLE))
    _refuse_files(sample, is_blank)
    if is_blank:
        _refuse_records(sample)
    singles = _Singles(settings)
    if all(map(singles.note, sentences)):
        singles.refuse(is_blank)


def watched(sentences: Iterable[Any], settings: Settings, is_blank: bool) -> Iterator[Any]:
    """The same sentences. A stream cannot be looked at ahead, so it is refused when it ends."""
    remaining = iter(sentences)
    return chain(_until_fine(remaining, _Singles(settings), is_blank), remaining)


def _until_fine(sentences: Iterator[Any], singles: "_Singles", is_blank: bool) -> Iterator[Any]:
    rows: list[Any] | None = [] if is_blank else None  # until there are enough to judge
    is_single = True
    for sentence in sentences:
        is_single = is_single and singles.note(sentence)
        if rows is not None and isinstance(sentence, tuple):  # a list might be refilled
            rows.append(sentence)
            if len(rows) == FEWEST_ROWS:
                _refuse_records(rows)
                rows = None
        else:
            rows = None
        yield sentence
        if not is_single and rows is None:
            return
        if is_single and singles.count == WARN_AFTER:
            log.warning("%s", singles.message())
    if is_single:
        _refuse_files(singles.sample, is_blank)
        singles.refuse(is_blank)


class _Singles:
    """Watches whether all sentences are single words."""

    def __init__(self, settings: Settings) -> None:
        self._split = Tokenizer(settings).split
        self.count = self._first = 0
        self.sample: list[Any] = []  # of those that are not empty
        self._divided = 0  # of the sample: strings with no space, which the tokenizer divides

    def note(self, sentence: Any) -> bool:
        """False once the input is known to be fine, or to have a fault that is reported later."""
        is_text = isinstance(sentence, str)
        if not (is_text or _is_row(sentence)):
            return False
        parts = sentence.split(None, 1) if is_text else sentence
        if len(parts) == 1 and len(self.sample) < SAMPLE:
            self._first = self._first if self.sample else self.count
            self.sample.append(sentence)
            self._divided += is_text and len(self._split(sentence)) > 1
        self.count += 1
        return len(parts) < 2 and not (len(self.sample) == SAMPLE and self._are_unspaced_texts)

    @property
    def _are_unspaced_texts(self) -> bool:
        """As Chinese is. A few of any list of tokens divide further."""
        return 4 * self._divided > len(self.sample)

    def refuse(self, is_blank: bool) -> None:
        fewest = BEYOND_CHANCE if not is_blank else 1 if self._row_text() else 2
        if len(set(map(repr, self.sample))) >= fewest and not self._are_unspaced_texts:
            raise UsageError(self.message())

    def message(self) -> str:
        if not self.sample:
            return f"The first {self.count:,} sentences are empty."
        start = f"sentences[{self._first}] is {self.sample[0]!r:.60}, and every sentence is"
        if isinstance(self.sample[0], str):
            return f"{start} one word, which has no neighbour to learn from; {FLAT}."
        way = "put the tokens that belong together in one list"
        if self._row_text():
            way = "pass the strings themselves, as (row[0] for row in rows)"
        return f"{start} one token, which has no neighbour to learn from; {way}."

    def _row_text(self) -> bool:
        tokens = (next(iter(row)) for row in self.sample if not isinstance(row, str))
        return any(isinstance(token, str) and len(self._split(token)) > 1 for token in tokens)


def _refuse_files(sample: Sequence[Any], is_blank: bool) -> None:
    def is_file(name: Any) -> bool:
        if not isinstance(name, str) or "\0" in name:
            return False
        is_there = bool(Path(name).suffix or os.sep in name) and os.path.lexists(name)
        return is_there or (is_blank and bool(_FILE_NAME.fullmatch(name)))

    if sample and all(map(is_file, sample)):
        raise UsageError(f"sentences[0] is {sample[0]!r:.80}, the name of a file; {FILES}.")


def _refuse_records(sample: Sequence[Any]) -> None:
    """Rows such as (id, text), in which one column is all texts and another has none."""
    if len(sample) < FEWEST_ROWS or not all(map(_is_row, sample)):
        return
    if len(set(map(len, sample))) > 1 or len(sample[0]) > SAMPLE:
        return
    words = [np.mean([len(str(c).split()) for c in cells]) for cells in zip(*sample, strict=True)]
    if words and min(words) <= 1 and max(words) >= WORDS_IN_A_TEXT:
        raise UsageError(
            f"sentences[0] is {sample[0]!r:.80}, a record, whose text would be one token; "
            f"pass the texts, as (row[{np.argmax(words)}] for row in rows)."
        )


def _is_row(sentence: Any) -> bool:
    """A database's rows and numpy's are neither lists nor tuples."""
    return isinstance(sentence, Sized) and not isinstance(sentence, str | bytes | Mapping)
