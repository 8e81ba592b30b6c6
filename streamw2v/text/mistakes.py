"""Notices input that can be read as plain text, but was surely not meant to be."""

import logging
import re
import threading
from collections.abc import Callable, Collection
from typing import NamedTuple

from streamw2v.arrays import Array
from streamw2v.errors import Streamw2vError
from streamw2v.sources.base import Block
from streamw2v.text import sniffing

SAMPLE_BYTES = 1 << 15
SAMPLE_LINES = 40
FEWEST_LINES = 3
FEWEST_IDS = 20
CLASS_SAMPLE_TOKENS = 2000
MOST_ORIGINS = 200  # that are looked at; a look costs as much as training a small file

EVENTS_ADVICE = "if each record is one event, add --session-key with the field that names its user"

_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.\w+)?$", re.IGNORECASE)
_DELIMITED = re.compile(rb"[^\s,;|]++([,;|])(?:[^\s,;|]++\1?)++")
_ITEM = re.compile(rb"(?=[^\d]*\d)[A-Za-z\d_-]+")
_NUMBER = re.compile(r"[-+]?\d[\d .,:/TZ+-]*")
_MERGED = (b"<num>", b"<id>", b"<uuid>")

log = logging.getLogger(__name__)


class Mistake(NamedTuple):
    kind: str  # each is reported once
    message: str
    override: str = ""  # if the mistake is plain enough to refuse, the option that overrules that


class Mistakes:
    """Looks at the first lines of the first files or partitions. Threads may share one.

    `refuse` holds the options, `--format` and `--tokenizer`, that the user has left to their
    defaults. A plain mistake about one of those stops the run. Any other is a warning.
    """

    def __init__(self, tokenize: Callable[[bytes], bytes] | None, refuse: Collection[str]) -> None:
        """`tokenize` is None for the tokenizer that keeps tokens as they are."""
        self._tokenize, self._refuse = tokenize, refuse
        self._lock = threading.Lock()
        self._samples: dict[str, bytes | None] = {}  # None once there has been enough
        self._said: set[str] = set()
        self._tokens = self._classes = 0

    def check(self, block: Block, text: bytes, is_plain: bool, may_refuse: bool) -> None:
        """`text` is what the tokenizer gets, which `is_plain` if no format has picked it out."""
        before = self._samples.get(block.origin, b"" if len(self._samples) < MOST_ORIGINS else None)
        if before is None or not text:
            return
        with self._lock:
            sample = before + text[:SAMPLE_BYTES].removesuffix(b"\n") + b"\n"
            lines = [line for line in sample.splitlines() if line.strip()]
            is_enough = len(lines) >= SAMPLE_LINES or len(sample) > SAMPLE_BYTES
            self._samples[block.origin] = None if is_enough else sample
        if len(lines) > 1 and len(text) > SAMPLE_BYTES:
            lines.pop()  # it was cut short
        mistake = is_plain and (
            _records(block.origin, sample) or _table(block.origin, lines[:SAMPLE_LINES])
        )
        mistake = mistake or (not is_plain and _single_items(block.origin, lines))
        if mistake := mistake or self._item_ids(block.origin, lines, is_plain):
            if may_refuse and mistake.override.partition(" ")[0] in self._refuse:
                raise Streamw2vError(f"{mistake.message}; or insist with {mistake.override}.")
            self._warn(mistake)

    def count_classes(self, tokens: Array) -> None:
        if self._tokenize and self._tokens < CLASS_SAMPLE_TOKENS:
            sample = tokens[: 1 << 18].tobytes()
            with self._lock:
                self._tokens += len(sample.split())
                self._classes += sample.count(b"<")
            if self._tokens >= CLASS_SAMPLE_TOKENS:
                self.finish()

    def finish(self) -> None:
        if 2 * self._classes > self._tokens:
            message = (
                f"{100 * self._classes // self._tokens}% of the first tokens became classes such "
                "as <id>; if those are what you want vectors for, start over with "
                "--tokenizer whitespace --fresh"
            )
            self._warn(Mistake("ids", message))

    def _warn(self, mistake: Mistake) -> None:
        with self._lock:
            is_new = mistake.kind not in self._said
            self._said.add(mistake.kind)
        if is_new:
            log.warning("%s.", mistake.message)

    def _item_ids(self, origin: str, lines: list[bytes], is_plain: bool) -> Mistake | None:
        """Sequences of items, which the tokenizer would merge or leave in one piece."""
        if len(lines) < FEWEST_LINES:
            return None
        joined = [match for line in lines if (match := _DELIMITED.fullmatch(line.strip()))]
        is_delimited = len(joined) >= 0.8 * len(lines)
        if is_delimited and not self._tokenize:
            name = {b",": "commas", b";": "semicolons", b"|": "bars"}[joined[0][1]]
            way = "add --format csv --no-header" if is_plain else "put spaces between them"
            return Mistake(
                "delimited",
                f"{origin} has {name} between its items, and --tokenizer whitespace would take "
                f"each line as one token; to take each item as one, {way}",
                "--format text" if is_plain else "",
            )
        items = re.split(rb"[\s,;|]+", b" ".join(lines).strip())
        if not self._tokenize or len(set(items)) < FEWEST_IDS or len(items) < 2 * len(lines):
            return None
        if sum(map(bool, map(_ITEM.fullmatch, items))) < 0.95 * len(items):
            return None
        merged = sum(map(self._tokenize(b"\n".join(items)).count, _MERGED))
        if not merged:
            return None
        way = "--tokenizer whitespace"
        if is_delimited and is_plain:
            way += " --format csv --no-header"
        return Mistake(
            "ids",
            f"{origin} looks like sequences of item ids, and {min(merged, len(items))} of the "
            f"first {len(items)} would merge into classes such as <num>; to keep them apart, "
            f"start a model with {way}",
            "--tokenizer words",
        )


def _records(origin: str, sample: bytes) -> Mistake | None:
    format = sniffing.record_format(sample)
    if not format:
        return None
    return Mistake(
        format,
        f"{origin} looks like {'JSON' if format == 'jsonl' else format} but is read as plain text, "
        f"keys and all; to train on one field, add --format {format} --field NAME",
    )


def _single_items(origin: str, lines: list[bytes]) -> Mistake | None:
    if len(lines) < FEWEST_IDS or not all(_ITEM.fullmatch(line.strip()) for line in lines):
        return None
    return Mistake(
        "events",
        f"{origin} has a single id in each record, from which nothing can be learned; "
        + EVENTS_ADVICE,
    )


def _table(origin: str, lines: list[bytes]) -> Mistake | None:
    """Logs and prose have commas too, so a file that is not named as a table must prove it."""
    data, is_named = b"\n".join(lines), bool(_TABLE_NAME.search(origin))
    if len(lines) < (2 if is_named else FEWEST_LINES) or not re.search(rb"[,;\t|]", data):
        return None
    from streamw2v.sources import tables
    from streamw2v.text.columns import listed

    rows = tables.first_rows(data, "csv")
    if not (first := tables.first_regular_row(rows)):
        return None
    below = [
        row.cells
        for row in rows
        if row.first_line > first.last_line
        and (row.delimiter, len(row.cells)) == (first.delimiter, len(first.cells))
    ]
    format = "tsv" if first.delimiter == "\t" else "csv"
    start = f"{origin} looks like a table, and as plain text all its columns would be mixed"
    columns = list(zip(*below, strict=True))
    has_numbers = any(all(map(_NUMBER.fullmatch, column)) for column in columns)
    names = [name for name in first.cells if name]
    # The first row of `label<TAB>text` may look like names, but its cells come again below.
    is_header = tables.are_names(names) and not any(
        name in column for name, column in zip(first.cells, columns, strict=False) if name
    )
    is_terse = is_header and all(len(name.split()) == 1 for name in names)
    if below and ((is_header and has_numbers) or (is_terse and is_named)):
        message = f"{start}; add --format {format}, and name one with --field: {listed(names)}"
        return Mistake("table", message, "--format text")
    is_tight = f"{first.delimiter} ".encode() not in lines[first.first_line]
    is_regular = len(below) + 1 == len(lines) and (format == "tsv" or (is_terse and is_tight))
    is_ids = all(_DELIMITED.fullmatch(line.strip()) for line in lines)
    if (is_terse or not is_ids) and (is_named or is_regular):
        way = f"add --format {format} with --field NAME, or with --no-header --field NUMBER"
        return Mistake("table", f"{start}; to train on one, {way}")
    return None
