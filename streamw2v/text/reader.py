"""Blocks of records to blocks of tokens."""

import logging
import re
import threading
from collections.abc import Collection, Generator, Iterable
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.errors import Streamw2vError
from streamw2v.settings import Settings
from streamw2v.sources.base import PLAIN_TEXT, Block, Format, Part, Positions, Source
from streamw2v.sources.bundles import Bundle, bundled
from streamw2v.sources.reading import compression
from streamw2v.text import sniffing
from streamw2v.text.cleaning import Cleaned, clean_spaces
from streamw2v.text.mistakes import Mistakes
from streamw2v.text.screening import Fault, Screening, UnreadableError, position, records_of
from streamw2v.text.values import Entry, Extractor, Values, gathered, plain_entries, without_flaws

if TYPE_CHECKING:
    from streamw2v.text.block_tokenizer import BlockTokenizer
    from streamw2v.text.event_order import Events

log = logging.getLogger(__name__)

CUT_SEARCH_BYTES = 1 << 16
_CUTS = [re.compile(cut) for cut in (rb"[\r\n]", rb"[ \t]", "。|，".encode(), rb"(?![\x80-\xbf])")]


class TokenText(NamedTuple):
    """Valid UTF-8 in which bytes up to 0x20 separate tokens, and LF or CR ends a sentence."""

    data: Array
    records: int
    skipped: int
    positions: Positions = MappingProxyType({})  # to be saved with the block's own
    events: "Events | None" = None  # in place of `data`, with --session-key


class TokenReader:
    """Threads may share one.

    `positions` are the model's, and say what it has read before. For `refuse`, see `Mistakes`.
    """

    def __init__(
        self, settings: Settings, format: Format = PLAIN_TEXT, encoding: str = "utf-8",
        positions: Positions = MappingProxyType({}), refuse: Collection[str] = (),
    ) -> None:  # fmt: skip
        fields = [*format.fields] if len(format.fields) > 1 else next(iter(format.fields), None)
        self._options, self._positions = [format.name, fields, encoding], positions
        self._settings = settings
        self._extractor = _extractor(format)
        self._screening = Screening()
        is_exact = settings.tokenizer == "whitespace"
        self._mistakes = Mistakes(None if is_exact else self._token_bytes, refuse)
        self._extracting_parts = threading.Lock()
        self._prepare()

    def _prepare(self) -> None:
        """Reports a faulty pattern before any input is waited for."""
        _ = self._tokenizer

    @cached_property
    def _tokenizer(self) -> "BlockTokenizer":
        from streamw2v.text.block_tokenizer import BlockTokenizer

        return BlockTokenizer(self._settings)

    def blocks_of(self, source: Source, size: int) -> Generator[Block | None]:
        """What to `read` for training."""
        return bundled(source, size)

    def read(self, block: Block) -> TokenText:
        """Raises if the input is unusable from its start."""
        if isinstance(block, Bundle):
            return _joined([self.read(member) for member in block.blocks])
        block = block.decoded()
        if block.tokenized:
            ready = self._tokenizer.ready_tokens(b"\n".join(records_of(block)))
            return TokenText(ready.sound_tokens(), len(block.data), 0)
        if block.part:
            return self._read_part(block, block.part)
        with self._screening.in_order(block):
            values = self._values(block)
            text = self._tokenizer.clean(values.text)
            if is_garbled := text.is_garbled or bool(compression(values.text)):
                values = gathered(self._flawless(block, self._entries(block)))
                text = self._tokenizer.clean(values.text)
            elif not self._extractor and isinstance(block.data, bytes):
                open_line = block.unfinished and block.data[-1:] not in b"\r\n"
                values = values._replace(used=max(0, text.lines - open_line))
            proof = self._judge(block, values, is_garbled)
        tokens = self._tokens(block, values.text, text, values.ready)
        return TokenText(tokens, values.used, block.skipped + len(values.faults), proof)

    def finish(self) -> None:
        """Call at the end of the input, before the last save. Raises if nothing was usable."""
        self._screening.finish()
        self._mistakes.finish()
        if self._extractor:
            self._extractor.finish()

    def _read_part(self, block: Block, part: Part) -> TokenText:
        with self._extracting_parts:
            if not part.shared:
                values = self._values(block)
                part.shared.update(proof=self._judge(block, values), values=values)
        values = part.shared["values"]
        data, ready = _share(values.text, part), _share(values.ready, part)
        tokens = self._tokens(block, data, self._tokenizer.clean(data), ready)
        if part.end < part.total:
            return TokenText(tokens, 0, 0)
        skipped = block.skipped + len(values.faults)
        return TokenText(tokens, values.used, skipped, part.shared["proof"])

    def _values(self, block: Block) -> Values:
        """Of plain lines, `used` is left to the tokenizer, which counts them as it goes."""
        try:
            check_start(block)
            if self._extractor:
                return self._extractor.values(block)
        except UnreadableError as error:
            return gathered(self._unreadable(block, error))
        data = block.data if isinstance(block.data, bytes) else b"\n".join(block.data)
        if not _is_stream(block) and (b"\0" in data or b"\x01" in data):  # as Avro has
            return gathered(plain_entries(block))
        return Values(data, b"", len(block.data) if isinstance(block.data, list) else 1, [])

    def _entries(self, block: Block) -> list[Entry]:
        try:
            check_start(block)
            return [*(self._extractor.entries if self._extractor else plain_entries)(block)]
        except UnreadableError as error:
            return self._unreadable(block, error)

    def _unreadable(self, block: Block, error: UnreadableError) -> list[Entry]:
        problem, advice = error.args
        if not (block.followed or block.topic) or not self._is_proven(block):
            raise Streamw2vError(f"{block.origin} {problem}; {advice}.") from None
        problem = f"is in input that {problem}"
        places = range(len(records_of(block)))
        return [Entry(place, fault=Fault(place, problem, advice)) for place in places]

    def _flawless(self, block: Block, entries: Iterable[Entry]) -> Iterable[Entry]:
        start = b"" if self._extractor else records_of(block)[0]
        return without_flaws(entries, sniffing.why_not_text(start))

    def _is_proven(self, block: Block) -> bool:
        """Whether these options have worked before for this topic, or for this file's start.

        Bad records are then only skipped: refusing them would stop every restart at the same place.
        Followed files all count as one.
        """
        if block.followed and self._screening.any_passed:
            return True
        goes_on = block.topic or block.followed or (block.positions and not block.is_start)
        return bool(goes_on) and self._positions.get(_proof_key(block)) == self._options

    def _judge(self, block: Block, values: Values, is_garbled: bool = False) -> Positions:
        """Returns the proof that the options work, to be saved."""
        proven = self._is_proven(block)
        may_refuse = not proven and (block.is_start or bool(block.topic))
        self._mistakes.check(block, values.text, not self._extractor, may_refuse)
        # Binary data has a few flawless lines by chance, so they prove nothing about a stream.
        by_chance = is_garbled and not self._extractor and _is_stream(block)
        passed = self._screening.judge(
            block, 0 if by_chance else values.used, values.faults, proven
        )
        key = _proof_key(block)
        is_news = passed and block.positions and self._positions.get(key) != self._options
        return {key: self._options} if is_news else {}

    def _tokens(self, block: Block, data: bytes, text: Cleaned, ready: bytes) -> Array:
        tokens, bad_bytes = self._tokenizer.tokens(data, text), text.bad_bytes
        self._mistakes.count_classes(tokens)
        if ready:
            lists = self._tokenizer.ready_tokens(b"\n" + ready)
            tokens = np.concatenate([tokens, lists.sound_tokens()])
            bad_bytes += lists.bad_bytes
        if bad_bytes:
            self._report_damage(block)
        return tokens

    def _token_bytes(self, data: bytes) -> bytes:
        return self._tokenizer.tokens(data, self._tokenizer.clean(data)).tobytes()

    def _report_damage(self, block: Block) -> None:
        if self._screening.due("damage"):
            records = enumerate([] if block.part else records_of(block))
            first = next((place for place, record in records if clean_spaces(record).bad_bytes), 0)
            log.warning(
                "Left out the words with bytes that could not be decoded, from %s on; "
                "if the input is in another encoding, name it with --encoding.",
                position(block, first),
            )


def _joined(texts: list[TokenText]) -> TokenText:
    return TokenText(
        np.frombuffer(b"\n".join([text.data.data for text in texts]), np.uint8),
        sum(text.records for text in texts),
        sum(text.skipped for text in texts),
        {key: value for text in texts for key, value in text.positions.items()},
    )


def _extractor(format: Format) -> Extractor | None:
    if format.is_table:
        from streamw2v.text.columns import ColumnExtractor

        return ColumnExtractor(format)
    if format.name == "text":
        return None
    from streamw2v.text.fields import FieldExtractor

    return FieldExtractor(format)


def _is_stream(block: Block) -> bool:
    """Whether its lines were cut from a stream of bytes, rather than sent as records."""
    return isinstance(block.data, bytes) and not block.topic


def _proof_key(block: Block) -> str:
    return f"options:{block.topic or ''}"


def check_start(block: Block) -> None:
    if block.first_record == 1 and not block.topic:
        start = block.data if isinstance(block.data, bytes) else b"".join(block.data[:5])
        if name := sniffing.container(start):
            raise UnreadableError(*sniffing.why_unreadable(name))


def _share(text: bytes, part: Part) -> bytes:
    """The part's share of the text, cut at a line end or a space if there is one nearby."""

    def cut(at: int) -> int:
        if at in (0, part.total):
            return at and len(text)
        at = at * len(text) // part.total
        found = (place.search(text, at, at + CUT_SEARCH_BYTES) for place in _CUTS)
        return next(filter(None, found)).end()

    return text[cut(part.start) : cut(part.end)]
