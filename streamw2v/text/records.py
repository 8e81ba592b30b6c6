"""Records one by one, with their line numbers, text and tokens, for commands that answer each."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice

from streamw2v.settings import MAX_TOKEN_BYTES
from streamw2v.sources.base import Block, Source
from streamw2v.sources.reading import compression
from streamw2v.text.cleaning import clean_spaces
from streamw2v.text.reader import TokenReader
from streamw2v.text.values import Entry, gathered

BLOCK_BYTES = 1 << 18
JoinPhrases = Callable[[list[str]], list[str]]

_SEPARATORS = bytes(b"\n"[0] if byte == 10 else max(byte, 32) for byte in range(256))
_LONG_TOKEN = re.compile(rb"(?<![^ \n])[^ \n]{%d}" % (MAX_TOKEN_BYTES + 1))


class Records:
    """Some records in a row, as lists of one length. An empty or bad one has no text or tokens."""

    def __init__(
        self, block: Block, entries: list[Entry], tokenize: Callable[[list[Entry]], list[list[str]]]
    ) -> None:
        self.origin = block.origin
        self._first, self._entries, self._tokenize = block.first_record, entries, tokenize

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def lines(self) -> list[int]:
        """Where each starts in its file, counted from 1."""
        return [self._first + entry.place for entry in self._entries]

    @cached_property
    def texts(self) -> list[str]:
        """A line as it was written, or a record's fields with a line end between them."""
        return [
            b"\n".join(filter(None, [entry.text, entry.ready.strip()])).decode(errors="replace")
            for entry in self._entries
        ]

    @cached_property
    def tokens(self) -> list[list[str]]:
        return self._tokenize(self._entries)

    def queries(self) -> list[str | list[str]]:
        """Each one's text, or its tokens if it has any that must not be tokenized again."""
        return [
            self.tokens[k] if entry.ready else self.texts[k]
            for k, entry in enumerate(self._entries)
        ]


class RecordReader(TokenReader):
    """Reads, reports and refuses as training does, but keeps the records apart."""

    def batches(self, source: Source, join_phrases: JoinPhrases | None = None) -> Iterator[Records]:
        """Every record of the source, as soon as it has come. Its format needs `whole_lines`."""
        source.start({})
        for block in source.blocks(BLOCK_BYTES):
            if block and (not block.part or block.part.start == 0):
                block = block.decoded()
                entries = self._screened(block) + [Entry(0)] * block.skipped
                yield Records(block, entries, lambda all: self._token_lists(all, join_phrases))
        self._screening.finish()
        if self._extractor:
            self._extractor.finish()

    def _prepare(self) -> None:
        """The tokenizer is slow to build, and `embed` seldom needs it."""

    def _screened(self, block: Block) -> list[Entry]:
        entries = self._entries(block)
        values, is_garbled = gathered(entries), False
        if not _is_sound(values.text):
            is_garbled = clean_spaces(values.text).is_garbled or bool(compression(values.text))
            if is_garbled:
                entries = list(self._flawless(block, entries))
                values = gathered(entries)
            elif clean_spaces(values.text).bad_bytes:
                self._report_damage(block)
        self._judge(block, values, is_garbled)
        return entries

    def _token_lists(self, entries: list[Entry], join: JoinPhrases | None) -> list[list[str]]:
        tokens = _by_record([entry.text for entry in entries], self._token_bytes, join)
        if any(entry.ready for entry in entries):
            ready = _by_record([entry.ready for entry in entries], self._ready_bytes, join)
            tokens = [[*first, *second] for first, second in zip(tokens, ready, strict=True)]
        return tokens

    def _ready_bytes(self, data: bytes) -> bytes:
        return self._tokenizer.ready_tokens(data).sound_tokens().tobytes()


def _is_sound(text: bytes) -> bool:
    """Spares `embed` the loading of kernels."""
    try:
        return "\0" not in text.decode()
    except UnicodeDecodeError:
        return False


def _by_record(
    texts: list[bytes], tokenize: Callable[[bytes], bytes], join: JoinPhrases | None
) -> list[list[str]]:
    """All are tokenized at once, since the tokenizer gives a line for each line."""
    data = b"\n".join([*texts, b""]).replace(b"\r", b"\n")
    data, count = tokenize(data).translate(_SEPARATORS), data.count(b"\n")
    lines = data.split(b"\n")[:count]
    sentences = [
        [] if len(line) > MAX_TOKEN_BYTES and _LONG_TOKEN.search(line) else line.decode().split()
        for line in lines
    ]
    if join:
        sentences = list(map(join, sentences))
    if count == len(texts):
        return sentences
    rest = iter(sentences)
    lengths = (text.count(b"\n") + text.count(b"\r") + 1 for text in texts)
    return [list(chain.from_iterable(islice(rest, length))) for length in lengths]
