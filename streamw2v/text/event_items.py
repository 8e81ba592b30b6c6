"""The item of each single event, for commands that answer for each record."""

from collections.abc import Iterator

from streamw2v.sources.base import Block, Format
from streamw2v.text.event_columns import TableColumns
from streamw2v.text.event_fields import FieldColumns
from streamw2v.text.events import NULL_CELLS, joined_spaces
from streamw2v.text.screening import Fault
from streamw2v.text.values import Entry, Values, gathered


class ItemExtractor:
    """Gives the items that training would, as ready tokens. It needs no key and no time."""

    def __init__(self, format: Format) -> None:
        self._fields = format.fields
        self._columns = (TableColumns if format.is_table else FieldColumns)(format, "", "")
        self._nulls = set(NULL_CELLS.split() if format.is_table else ())

    def entries(self, block: Block) -> list[Entry]:
        return sorted(self._entries(block), key=lambda entry: entry.place) if block.data else []

    def values(self, block: Block) -> Values:
        return gathered(self.entries(block))

    def finish(self) -> None:
        pass

    def _entries(self, block: Block) -> Iterator[Entry]:
        columns = self._columns.columns(block)
        yield from (Entry(fault.place, fault=fault) for fault in columns.faults)
        cells = iter(joined_spaces(columns.items).split(b"\n"))
        events = zip(*[cells] * len(self._fields), strict=False)
        for place, event in zip(columns.places.tolist(), events, strict=False):
            if items := [item for item in b" ".join(event).split() if item not in self._nulls]:
                yield Entry(place, ready=b" ".join(items))
            else:
                problem = f"has no usable item in {' or '.join(self._fields)}"
                yield Entry(place, fault=Fault(place, problem))
