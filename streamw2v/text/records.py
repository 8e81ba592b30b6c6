"""Records one by one, with their line numbers, text and tokens, for commands that answer each."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice
from os import PathLike
from typing import Any

from streamw2v.errors import UsageError
from streamw2v.settings import MAX_TOKEN_BYTES, Settings
from streamw2v.sources.base import PLAIN_TEXT, Block, Format, Source
from streamw2v.sources.reading import compression
from streamw2v.sources.sentences import BadSentenceError, line_of
from streamw2v.text.characters import ready_token
from streamw2v.text.cleaning import clean_spaces
from streamw2v.text.long_records import in_pieces
from streamw2v.text.reader import TokenReader
from streamw2v.text.values import Entry, Values, gathered

BLOCK_BYTES = 1 << 18
JoinPhrases = Callable[[list[str]], list[str]]

_SEPARATORS = bytes(b"\n"[0] if byte == 10 else max(byte, 32) for byte in range(256))
_LONG_TOKEN = re.compile(rb"(?<![^ ])[^ ]{%d}" % (MAX_TOKEN_BYTES + 1))


class Records:
    """Some records in a row, as lists of one length. An empty or bad one has no text or tokens."""

    def __init__(
        self, reader: "RecordReader", origin: str, lines: Sequence[int], raw: list[bytes],
        ready: Sequence[bytes] = (), join_phrases: JoinPhrases | None = None,
    ) -> None:  # fmt: skip
        self.origin = origin
        self.lines = lines  # where each starts in its file, counted from 1
        self.raw = raw  # the text that is to be tokenized
        self.ready = [*ready] if any(ready) else []  # the tokens that the user has already cut
        self._reader, self._join_phrases = reader, join_phrases

    def __len__(self) -> int:
        return len(self.raw)

    @cached_property
    def texts(self) -> list[str]:
        """A line as it was written, or a record's fields with a line end between them."""
        return [text.decode(errors="replace") for text in self.written()]

    def written(self, masked: bool = False) -> list[bytes]:
        """`texts` as bytes, which may not be valid UTF-8. If `masked`, they show no secret."""
        raw, ready = self.raw, self.ready
        if masked:
            raw = _by_record(raw, self._reader.without_secrets, b"\n")
            if b"\r" in b"".join(self.raw):  # which has become LF
                pairs = zip(self.raw, raw, strict=True)
                raw = [old if new == old.replace(b"\r", b"\n") else new for old, new in pairs]
            ready = _by_record(ready, self._reader.ready_tokens, b"\n")
        return _paired(raw, [tokens.strip() for tokens in ready], b"\n")

    @cached_property
    def token_lines(self) -> list[bytes]:
        """Each one's tokens between spaces, with CR between sentences. No phrase is joined."""
        raw = _by_record(self.raw, self._reader.tokens, b"\r")
        return _paired(raw, _by_record(self.ready, self._reader.ready_tokens, b"\r"), b"\r")

    @cached_property
    def tokens(self) -> list[list[str]]:
        return [
            [*chain.from_iterable(map(self._sentence, line.split(b"\r")))]
            if b"\r" in line
            else self._sentence(line)
            for line in self.token_lines
        ]

    def queries(self) -> list[str | list[str]]:
        """Each one's text, or its tokens if it has any that must not be tokenized again."""
        if not self.ready:
            return [*self.texts]
        return [self.tokens[k] if ready else self.texts[k] for k, ready in enumerate(self.ready)]

    def _sentence(self, line: bytes) -> list[str]:
        if len(line) > MAX_TOKEN_BYTES and _LONG_TOKEN.search(line):
            return []
        tokens = line.decode().split()
        return self._join_phrases(tokens) if self._join_phrases else tokens


class RecordReader(TokenReader):
    """Reads, reports and refuses as training does, but keeps the records apart."""

    def __init__(
        self, settings: Settings, format: Format = PLAIN_TEXT, encoding: str = "utf-8"
    ) -> None:
        super().__init__(settings, format, encoding)
        if settings.session_key and format.fields:
            from streamw2v.text.event_items import ItemExtractor

            self._extractor = ItemExtractor(format)

    def batches(self, source: Source, join_phrases: JoinPhrases | None = None) -> Iterator[Records]:
        """Every record of the source, as soon as it has come. Its format needs `whole_lines`."""
        source.start({})
        for block in source.blocks(BLOCK_BYTES):
            if block and (not block.part or block.part.start == 0):
                block = block.decoded()
                if (raw := self._plain_lines(block)) is not None:
                    lines = range(block.first_record, block.first_record + len(raw))
                    yield Records(self, block.origin, lines, raw, (), join_phrases)
                    continue
                entries = self._screened(block) + [Entry(0)] * block.skipped
                yield Records(
                    self, block.origin, [block.first_record + entry.place for entry in entries],
                    [entry.text for entry in entries], [entry.ready for entry in entries],
                    join_phrases,
                )  # fmt: skip
        self._screening.finish()
        if self._extractor:
            self._extractor.finish()

    def of_texts(self, texts: Iterable[Any]) -> Iterator[Records]:
        """A program's strings, or lists of ready tokens, numbered from 1."""
        if isinstance(texts, str | bytes | PathLike) or not isinstance(texts, Iterable):
            raise UsageError("Pass an iterable of texts, such as a list or an open file.")
        if isinstance(texts, Mapping) or hasattr(texts, "columns"):  # which give only their keys
            raise UsageError(
                "texts is a table or a mapping; pass one column, as df['text'], or its .values()."
            )
        raw: list[bytes] = []
        ready: list[bytes] = []
        first, size = 1, 0
        for number, text in enumerate(texts, 1):
            try:
                line = line_of(text, ready_token)
            except BadSentenceError as error:
                raise UsageError(f"texts[{number - 1}] {error}.") from None
            raw.append(line.rstrip(b"\r\n") if isinstance(text, str) else b"")
            ready.append(b"" if isinstance(text, str) else line)
            if (size := size + len(line) + 1) >= BLOCK_BYTES:
                yield Records(self, "", range(first, number + 1), raw, ready)
                raw, ready, first, size = [], [], number + 1, 0
        yield Records(self, "", range(first, first + len(raw)), raw, ready)

    def tokens(self, lines: bytes) -> bytes:
        """This and the next two give a line for each line."""
        return self._token_bytes(lines).translate(_SEPARATORS)

    def ready_tokens(self, lines: bytes) -> bytes:
        return self._tokenizer.ready_tokens(lines).sound_tokens().tobytes().translate(_SEPARATORS)

    def without_secrets(self, lines: bytes) -> bytes:
        return self._tokenizer.masking.without_secrets(lines)

    def _prepare(self) -> None:
        """The tokenizer is slow to build, and `embed` seldom needs it."""

    def _plain_lines(self, block: Block) -> list[bytes] | None:
        """A short cut for sound text. The start of a file may still turn out to be no text."""
        data = block.data
        if self._extractor or block.is_start or block.skipped or not isinstance(data, bytes):
            return None
        if not is_sound(data):
            return None
        lines = data.splitlines()
        self._judge(block, Values(data, b"", len(lines) - lines.count(b""), []))
        return lines

    def _screened(self, block: Block) -> list[Entry]:
        entries = self._entries(block)
        values, is_garbled = gathered(entries), False
        if not is_sound(values.text):
            is_garbled = clean_spaces(values.text).is_garbled or bool(compression(values.text))
            if is_garbled:
                entries = list(self._flawless(block, entries))
                values = gathered(entries)
            elif clean_spaces(values.text).bad_bytes:
                self._report_damage(block)
        self._judge(block, values, is_garbled)
        return entries


def is_sound(text: bytes) -> bool:
    """Whether it is UTF-8 with no NUL. This spares `embed` the loading of kernels."""
    decode = codecs.getincrementaldecoder("utf-8")().decode  # a str may take four times the room
    try:
        for start in range(0, len(text), BLOCK_BYTES):
            decode(text[start : start + BLOCK_BYTES], final=start + BLOCK_BYTES >= len(text))
    except UnicodeDecodeError:
        return False
    return b"\0" not in text


def _by_record(texts: list[bytes], convert: Callable[[bytes], bytes], joiner: bytes) -> list[bytes]:
    """Converts all at once. The lines that come of one text get `joiner` between them."""
    if not any(texts):
        return texts
    data = b"\n".join([*texts, b""]).replace(b"\r", b"\n")
    count = data.count(b"\n")
    lines = in_pieces(data, convert).split(b"\n")[:count]
    if count == len(texts):
        return lines
    rest = iter(lines)
    return [joiner.join(islice(rest, text.count(b"\n") + text.count(b"\r") + 1)) for text in texts]


def _paired(firsts: list[bytes], seconds: list[bytes], joiner: bytes) -> list[bytes]:
    if not seconds:
        return firsts
    return [joiner.join(filter(None, pair)) for pair in zip(firsts, seconds, strict=True)]
