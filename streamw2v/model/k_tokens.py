"""Token text to ids: splitting, hashing, and the table of everything that is being counted."""

from numpy import int64, uint64

from streamw2v.arrays import Array
from streamw2v.model.layout import CANDIDATE, END, GONE, SIGHTINGS, WAITING, Entries
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import (
    choose,
    mix,
    prefetch,
)
from streamw2v.text.keys import NO_KEY
from streamw2v.text.layout import LF, SPACE

NEVER = 2**63 - 1
LOOKAHEAD = 24


@compiled
def _home(entries: Entries, key: uint64) -> uint64:
    return uint64(mix(key, uint64(entries.scatter)) & uint64(len(entries.slots) - 1))


@compiled
def _prefetch_ahead(entries: Entries, keys: Array, i: int) -> None:
    key = keys[uint64(min(i + LOOKAHEAD, len(keys) - 1))]
    prefetch(entries.slots, 2 * int64(_home(entries, key)))


@compiled
def find_slot(entries: Entries, key: uint64) -> uint64:
    """Where `key` is, or would go."""
    slots, slot = entries.slots, _home(entries, key)
    while slots[slot, 0] != key and slots[slot, 0] != NO_KEY:
        slot = (slot + uint64(1)) & uint64(len(slots) - 1)
    return slot


@compiled
def add_entry(entries: Entries, slot: uint64, key: uint64, text: Array, start: int) -> int:
    """Gives an id to the token at text[start], with a count of 0."""
    new = int(entries.size[0])
    entries.size[0] = new + 1
    entries.slots[slot, 0], entries.slots[slot, 1] = key, new + 1
    entries.keys[new], entries.row_of[new] = key, CANDIDATE
    entries.counts[new], entries.aged[new], entries.scores[new] = 0, 0, 0
    at = entries.ends[new]
    while text[start] > SPACE:
        entries.letters[at] = text[start]
        at, start = at + 1, start + 1
    entries.letters[at] = LF
    entries.ends[new + 1] = at + 1
    return new


@compiled
def id_in(entries: Entries, slot: uint64) -> int:
    """Slots hold id + 1, so that another thread takes one that is half written for empty."""
    stored = int64(entries.slots[slot, 1])
    return int(choose(stored == 0, GONE, stored - 1))


@compiled
def look_up(entries: Entries, keys: Array, ids: Array) -> int:
    """Each key's id, or GONE. It only reads, and at worst misses a key that is being added."""
    for i in range(len(keys)):
        _prefetch_ahead(entries, keys, i)
        key = keys[i]
        slot = find_slot(entries, key)
        found = choose(entries.slots[slot, 0] == key, id_in(entries, slot), GONE)
        ids[i] = choose(key == NO_KEY, END, found)
    return 0


@compiled
def add_missing(entries: Entries, text: Array, keys: Array, starts: Array, ids: Array) -> int:
    """Gives an id to each token that `look_up` did not find, unless it is forgotten."""
    for i in range(len(keys)):
        if ids[i] == GONE:
            slot = find_slot(entries, keys[i])
            if entries.slots[slot, 0] == NO_KEY:
                add_entry(entries, slot, keys[i], text, starts[i])
            ids[i] = id_in(entries, slot)
    return 0


@compiled
def count(entries: Entries, ids: Array, min_count: int, bar: float, earned: Array) -> int:
    """Counts `ids`, and lists in `earned` the candidates that reach `min_count` and pass `bar`."""
    counts, row_of = entries.counts, entries.row_of
    n = 0
    for token in ids:
        if token >= 0:
            at = uint64(token)
            counts[at] += 1
            needed = choose(row_of[at] == CANDIDATE, min_count, NEVER)
            if counts[at] >= needed and counts[at] - entries.aged[at] > bar:
                row_of[at] = WAITING
                earned[n] = token
                n += 1
    return n


@compiled
def note_sightings(entries: Entries, ids: Array, head: int, capacity: int) -> int:
    """Remembers where candidates stand in a ring to which `ids` are about to be added."""
    for i in range(len(ids)):
        at = uint64(max(ids[i], 0))
        if (entries.row_of[at] < 0) & (ids[i] >= 0):
            for k in range(SIGHTINGS - 1, 0, -1):
                entries.sightings[at, k] = entries.sightings[at, k - 1]
            entries.sightings[at, 0] = (head + i) % capacity
    return 0


@compiled
def index(entries: Entries, forgotten: Array) -> int:
    """Fills empty slots. A forgotten key stays in them as GONE, so it is never counted again."""
    slots, keys = entries.slots, entries.keys[: entries.size[0]]
    for key in forgotten:
        slot = find_slot(entries, key)
        slots[slot, 0], slots[slot, 1] = key, int64(GONE + 1)
    for i in range(len(keys)):
        _prefetch_ahead(entries, keys, i)
        slot = find_slot(entries, keys[i])
        slots[slot, 0], slots[slot, 1] = keys[i], i + 1
    return 0


@compiled
def spell(entries: Entries, ids: Array, out: Array) -> int:
    """Writes the tokens' spellings, each with its newline."""
    n = 0
    for token in ids:
        for at in range(entries.ends[token], entries.ends[token + 1]):
            out[n] = entries.letters[at]
            n += 1
    return n


@compiled
def renumber(ids: Array, new_ids: Array) -> int:
    for i in range(len(ids)):
        if ids[i] >= 0:
            ids[i] = new_ids[uint64(ids[i])]
    return 0
