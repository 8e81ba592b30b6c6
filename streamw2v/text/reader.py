"""Blocks of records to blocks of tokens."""

import logging
import threading
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.errors import UsageError
from streamw2v.settings import Settings
from streamw2v.sources.base import Block, Positions
from streamw2v.text import sniffing
from streamw2v.text.block_tokenizer import BlockTokenizer
from streamw2v.text.cleaning import Cleaned, clean_spaces
from streamw2v.text.screening import Fault, Screening, position, records_of

log = logging.getLogger(__name__)

CLASS_SAMPLE_TOKENS = 2000


class TokenText(NamedTuple):
    """Valid UTF-8 in which bytes up to 0x20 separate tokens, and LF or CR ends a sentence."""

    data: Array
    records: int
    skipped: int
    positions: Positions = MappingProxyType({})  # to be saved with the block's own


class _Result(NamedTuple):
    tokens: Array
    used: int
    faults: list[Fault]
    doubtful: bool = False


class TokenReader:
    """Threads may share one. `positions` are the model's, and say what it has read before."""

    def __init__(
        self, settings: Settings, format: str = "text", field: str | None = None,
        encoding: str = "utf-8", positions: Positions = MappingProxyType({}),
    ) -> None:  # fmt: skip
        self._options, self._positions = [format, field, encoding], positions
        if format == "text" and field is not None:
            raise UsageError("--field needs --format jsonl or --format msgpack.")
        self._tokenizer = BlockTokenizer(settings)
        self._screening = Screening()
        self._fields = None
        if format != "text":
            from streamw2v.text.fields import FieldReader

            self._fields = FieldReader(format, field)
        self._lock = threading.Lock()
        self._format_checked = False
        self._sampled_tokens = self._sampled_classes = 0

    def read(self, block: Block) -> TokenText:
        """Raises if the input is unusable from its start."""
        block = block.decoded()
        if block.tokenized:
            ready = self._tokenizer.ready_tokens(b"\n".join(records_of(block)))
            return TokenText(ready.sound_tokens(), len(block.data), 0)
        with self._screening.turn(block):
            result = self._read_fields(block) if self._fields else self._read_text(block)
            # Once these options have worked for a topic, or for the start of a file, bad records
            # are only bad records. Refusing them would stop every restart at the same place.
            key = f"options:{block.topic or ''}"
            goes_on = block.topic is not None or (block.positions and block.first_record > 1)
            proven = bool(goes_on) and self._positions.get(key) == self._options
            used = 0 if result.doubtful else result.used
            passed = self._screening.judge(block, used, result.faults, proven)
        proof = {key: self._options} if passed and block.positions else {}
        return TokenText(result.tokens, result.used, block.skipped + len(result.faults), proof)

    def finish(self) -> None:
        """Call at the end of the input, before the last save. Raises if nothing was usable."""
        self._screening.finish()
        if self._sampled_tokens < CLASS_SAMPLE_TOKENS:
            self._check_classes()

    def _read_text(self, block: Block) -> _Result:
        data = block.data if isinstance(block.data, bytes) else b"\n".join(block.data)
        text = self._tokenizer.clean(data)
        if data and not self._format_checked:
            self._format_checked = True
            if format := sniffing.record_format(block.data):
                log.warning(
                    "%s looks like %s but is read as plain text, keys and all; "
                    "to train on one field, add --format %s --field NAME.",
                    block.origin, "JSON" if format == "jsonl" else format, format,
                )  # fmt: skip
        if text.is_garbled or sniffing.compression(data):
            return self._read_garbled(block)
        if text.bad_bytes:
            self._report_damage(block)
        if isinstance(block.data, bytes):
            open_line = block.unfinished and data[-1:] not in b"\r\n"
            return _Result(self._tokens(data, text), max(0, text.lines - open_line), [])
        return _Result(self._tokens(data, text), len(block.data), [])

    def _read_garbled(self, block: Block) -> _Result:
        """Keeps only the flawless records. Binary data has a few by chance, so they prove nothing
        about a stream."""
        records = records_of(block)
        reason = sniffing.why_not_text(records[0])
        flaws = [clean_spaces(record).flaws for record in records]
        faults = [Fault(place, *reason) for place, count in enumerate(flaws) if count]
        kept = [
            record for record, count in zip(records, flaws, strict=True) if record and not count
        ]
        data = b"\n".join(kept)
        tokens = self._tokens(data, self._tokenizer.clean(data))
        return _Result(tokens, len(kept), faults, doubtful=isinstance(block.data, bytes))

    def _read_fields(self, block: Block) -> _Result:
        from streamw2v.text.fields import text_lines, token_lines

        assert self._fields
        texts, token_lists, faults = self._fields.read(block)
        data = text_lines(texts)
        text = self._tokenizer.clean(data)
        if text.is_garbled:
            kept = [value for value in texts if not clean_spaces(text_lines([value])).flaws]
            fault = Fault(_first_damaged(block), *sniffing.why_not_text(b""))
            faults += [fault] * (len(texts) - len(kept))
            texts, data = kept, text_lines(kept)
            text = self._tokenizer.clean(data)
        tokens, bad_bytes = self._tokens(data, text), text.bad_bytes
        if token_lists:
            ready = self._tokenizer.ready_tokens(b"\n" + token_lines(token_lists))
            tokens = np.concatenate([tokens, ready.sound_tokens()])
            bad_bytes += ready.bad_bytes
        if bad_bytes:
            self._report_damage(block)
        return _Result(tokens, len(texts) + len(token_lists), faults)

    def _tokens(self, data: bytes, text: Cleaned) -> Array:
        tokens = self._tokenizer.tokens(data, text)
        if not self._tokenizer.exact and self._sampled_tokens < CLASS_SAMPLE_TOKENS:
            self._sample_classes(tokens)
        return tokens

    def _report_damage(self, block: Block) -> None:
        if self._screening.due("damage"):
            log.warning(
                "Left out the words with bytes that could not be decoded, from %s on; "
                "if the input is in another encoding, name it with --encoding.",
                position(block, _first_damaged(block)),
            )

    def _sample_classes(self, tokens: Array) -> None:
        sample = tokens[: 1 << 18].tobytes()
        with self._lock:
            if self._sampled_tokens < CLASS_SAMPLE_TOKENS:
                self._sampled_tokens += len(sample.split())
                self._sampled_classes += sample.count(b"<")
                if self._sampled_tokens >= CLASS_SAMPLE_TOKENS:
                    self._check_classes()

    def _check_classes(self) -> None:
        if 2 * self._sampled_classes > self._sampled_tokens:
            log.warning(
                "%d%% of the first tokens became classes such as <id>; if those are what you "
                "want vectors for, start over with --tokenizer whitespace --fresh.",
                100 * self._sampled_classes // self._sampled_tokens,
            )


def _first_damaged(block: Block) -> int:
    records = enumerate(records_of(block))
    return next((place for place, record in records if clean_spaces(record).bad_bytes), 0)
