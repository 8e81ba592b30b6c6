"""What a format gives the tokenizer: text, and lists of tokens that the user has already cut."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from streamw2v.sources.base import Block
from streamw2v.text import sniffing
from streamw2v.text.cleaning import clean_spaces
from streamw2v.text.screening import Fault, records_of


class Entry(NamedTuple):
    """One record. `text` and `ready` may each hold several lines, which are separate sentences."""

    place: int  # its first line, or its index, within the block
    text: bytes = b""
    ready: bytes = b""  # tokens between spaces
    fault: Fault | None = None
    is_blank: bool = False  # an empty line, which is not counted as a record


class Values(NamedTuple):
    """All the records of a block, run together."""

    text: bytes
    ready: bytes
    used: int
    faults: list[Fault]


class Extractor(Protocol):
    """Threads may share one."""

    def entries(self, block: Block) -> Iterable[Entry]: ...

    def values(self, block: Block) -> Values:
        """What `gathered(entries(block))` gives, but faster."""

    def finish(self) -> None:
        """Says what could not be known until the input ended."""


def gathered(entries: Iterable[Entry]) -> Values:
    records = [entry for entry in entries if not entry.is_blank]
    faults = [entry.fault for entry in records if entry.fault]
    text = b"\n".join([entry.text for entry in records if entry.text])
    ready = b"\n".join([entry.ready for entry in records if entry.ready])
    return Values(text, ready, len(records) - len(faults), faults)


def joined(parts: list[Values]) -> Values:
    return Values(
        b"\n".join([part.text for part in parts if part.text]),
        b"\n".join([part.ready for part in parts if part.ready]),
        sum(part.used for part in parts),
        [fault for part in parts for fault in part.faults],
    )


def without_flaws(entries: Iterable[Entry], reason: tuple[str, str]) -> Iterator[Entry]:
    """For a garbled block, in which only flawless text can be trusted."""
    for entry in entries:
        is_flawed = clean_spaces(entry.text).flaws
        yield Entry(entry.place, fault=Fault(entry.place, *reason)) if is_flawed else entry


def plain_entries(block: Block) -> Iterator[Entry]:
    for place, record in enumerate(records_of(block)):
        if block.topic or isinstance(block.data, list):
            record = sniffing.without_schema_id(record)
            if name := sniffing.serialized_record(record):
                yield Entry(place, fault=Fault(place, *sniffing.why_unreadable(name)))
                continue
        yield Entry(place, record, is_blank=not record)
