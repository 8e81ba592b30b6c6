"""The hash table of all tokens that are being counted, and its kernels. `Lexicon` wraps it."""

from typing import NamedTuple

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Float32s, Float64s, Int32s, Int64s, UInt32s, UInt64s
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import choose, count_trailing_zeros, prefetch
from streamw2v.text.keys import NO_KEY
from streamw2v.text.layout import LF, SPACE

# In `row_of`, in place of a row:
CANDIDATE = -1  # counted, but has not earned one
WAITING = -2  # has earned one, and gets it at the next eviction

SIGHTINGS = 5
NEVER = 2**63 - 1
LINE_WORDS = 8  # of `slots`, in a cache line
LOOKAHEAD = 24  # keys by which prefetching runs ahead


class Entries(NamedTuple):
    """Columns by id, and the index from keys to ids. A token's weight is `count - aged`."""

    slots: UInt64s  # [a power of two, 2]: open addressing; a key, and its id + 1
    scatter: int  # random, so that no text can be made to crowd one part of `slots`
    size: Int64s  # [2]: ids in use, and letters in use
    keys: UInt64s
    counts: Int64s
    aged: Float64s  # how much of the count has aged away, or came from repeated records
    journaled: Int64s  # the count that the journal has
    scores: Float32s  # a phrase's latest score, and 0 for a word
    row_of: Int32s
    sightings: Int32s  # [ids, SIGHTINGS]: where in the replay buffer a candidate last stood
    starts: Int64s  # of the spelling in `letters`
    lengths: Int32s  # of the spelling with its newline; 0 for a token known only by its key
    letters: Bytes


@compiled
def weight_of(entries: Entries, token: int) -> float:
    return float(entries.counts[uint64(token)] - entries.aged[uint64(token)])


@compiled
def _home(entries: Entries, key: uint64) -> uint64:
    """The top bits of a product, which is a universal hash."""
    bits = count_trailing_zeros(uint64(len(entries.slots)))
    return uint64(key * uint64(entries.scatter) >> uint64(64 - bits))


@compiled
def _prefetch_ahead(entries: Entries, keys: UInt64s, i: int) -> None:
    key = keys[uint64(min(i + LOOKAHEAD, len(keys) - 1))]
    prefetch(entries.slots, 2 * int64(_home(entries, key)))


@compiled
def _find_slot(entries: Entries, key: uint64) -> uint64:
    """Where `key` is, or would go."""
    slots, slot = entries.slots, _home(entries, key)
    while slots[slot, 0] != key and slots[slot, 0] != NO_KEY:
        slot = (slot + uint64(1)) & uint64(len(slots) - 1)
    return slot


@compiled
def id_of(entries: Entries, key: uint64) -> int:
    """The key's id, or GONE. It only reads, and at worst misses a key that is being added."""
    slot = _find_slot(entries, key)
    # Slots hold id + 1, so one that another thread has half written looks empty.
    stored = int64(entries.slots[slot, 1])
    return int(choose((entries.slots[slot, 0] == key) & (stored != 0), stored - 1, GONE))


@compiled
def id_for(entries: Entries, key: uint64) -> int:
    """The key's id, which is new if need be, or GONE for a forgotten key."""
    slot = _find_slot(entries, key)
    if entries.slots[slot, 0] == NO_KEY:
        new = entries.size[0]
        entries.keys[new], entries.row_of[new], entries.size[0] = key, CANDIDATE, new + 1
        entries.slots[slot, 0], entries.slots[slot, 1] = key, new + 1
    return int(int64(entries.slots[slot, 1]) - 1)


@compiled
def look_up(entries: Entries, keys: UInt64s, ids: Int32s, missed: Int32s) -> int:
    """Fills in each key's id. Lists the places of those that have none, and returns how many."""
    slots, away = entries.slots, 0
    # Most keys are in their home slot. The others are only listed here, so that nothing branches.
    for i in range(len(keys)):
        _prefetch_ahead(entries, keys, i)
        key = keys[i]
        home = _home(entries, key)
        stored = int64(slots[home, 1])
        ids[i], missed[uint64(away)] = choose(key == NO_KEY, END, stored - 1), i
        away += (key != NO_KEY) & ((slots[home, 0] != key) | (stored <= 0))
    n = 0
    for k in range(away):
        ahead = keys[uint64(missed[uint64(min(k + LOOKAHEAD // 2, away - 1))])]
        prefetch(slots, 2 * int64(_home(entries, ahead)) + LINE_WORDS)
        place = uint64(missed[k])
        ids[place], missed[uint64(n)] = id_of(entries, keys[place]), place
        n += ids[place] == GONE
    return n


@compiled
def add_missed(entries: Entries, keys: UInt64s, missed: Int32s, ids: Int32s) -> None:
    for k in range(len(missed)):
        ahead = keys[missed[min(k + LOOKAHEAD // 2, len(missed) - 1)]]
        prefetch(entries.slots, 2 * int64(_home(entries, ahead)))
        ids[missed[k]] = id_for(entries, keys[missed[k]])


@compiled
def count(entries: Entries, ids: Int32s, min_count: int, min_weight: float, earned: Int32s) -> int:
    """Counts `ids`. Lists the places at which a candidate earns a row, and returns how many."""
    counts, row_of = entries.counts, entries.row_of
    n = 0
    for i in range(len(ids)):
        ahead = ids[uint64(min(i + 2 * LOOKAHEAD, len(ids) - 1))]
        prefetch(counts, ahead)  # another core has written them last
        prefetch(row_of, ahead)
        if ids[i] >= 0:
            at = uint64(ids[i])
            counts[at] += 1
            needed = choose(row_of[at] == CANDIDATE, min_count, NEVER)
            if counts[at] >= needed and weight_of(entries, ids[i]) > min_weight:
                row_of[at], earned[n] = WAITING, i
                n += 1
    return n


@compiled
def discount(entries: Entries, ids: Int32s, places: Int32s, floor: float) -> None:
    """Takes back the weight of the sightings at `places`, but not below `floor`."""
    for place in places:
        if ids[place] >= 0 and weight_of(entries, ids[place]) >= floor + 1:
            entries.aged[ids[place]] += 1


@compiled
def store_spelling(entries: Entries, token: int, text: Bytes, start: int) -> None:
    """Copies the token at text[start], unless it is spelled already."""
    if not entries.lengths[token]:
        first = at = entries.size[1]
        while text[start] > SPACE:
            entries.letters[at] = text[start]
            at, start = at + 1, start + 1
        entries.letters[at], entries.size[1] = LF, at + 1
        entries.starts[token], entries.lengths[token] = first, at + 1 - first


@compiled
def store_spellings(entries: Entries, ids: Int32s, text: Bytes, starts: UInt32s) -> None:
    for i in range(len(ids)):
        store_spelling(entries, ids[i], text, int(int64(starts[i])))


@compiled
def copy_spelling(entries: Entries, token: int, out: Bytes, at: int) -> int:
    """Writes the spelling with its newline at out[at], and returns where it ends."""
    for k in range(entries.lengths[token]):
        out[uint64(at + k)] = entries.letters[uint64(entries.starts[token] + k)]
    return int(at + entries.lengths[token])


@compiled
def copy_spellings(entries: Entries, ids: Int32s, out: Bytes) -> None:
    at = 0
    for token in ids:
        at = copy_spelling(entries, token, out, at)


@compiled
def index(entries: Entries, forgotten: UInt64s) -> None:
    """Fills empty slots. A forgotten key stays in them as GONE, so it is never counted again."""
    slots, keys = entries.slots, entries.keys[: entries.size[0]]
    for key in forgotten:
        slot = _find_slot(entries, key)
        slots[slot, 0], slots[slot, 1] = key, int64(GONE + 1)
    for i in range(len(keys)):
        _prefetch_ahead(entries, keys, i)
        slot = _find_slot(entries, keys[i])
        slots[slot, 0], slots[slot, 1] = keys[i], i + 1


@compiled
def renumber(ids: Int32s, new_ids: Int32s) -> None:
    for i in range(len(ids)):
        if ids[i] >= 0:
            ids[i] = new_ids[uint64(ids[i])]
        elif ids[i] <= TARGET_ONLY:
            new = new_ids[uint64(TARGET_ONLY - ids[i])]
            ids[i] = TARGET_ONLY - new if new >= 0 else GONE
