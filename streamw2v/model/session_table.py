"""The hash table of open sessions, and its kernels. `OpenSessions` wraps it."""

from typing import NamedTuple

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int32s, Int64s, UInt64s
from streamw2v.model.layout import END, GONE, TARGET_ONLY
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import count_trailing_zeros, mix, prefetch

# The columns of `heads`: a user's hash, the latest time, the length of what was trained, and a
# HyperLogLog sketch of its items, in 16 registers of four bits.
USER, TIME, LENGTH, VARIETY = range(4)
LATE = 1  # in a user's hash: the session of the events that came more than a gap too late

# The places in `counters`. A stamp numbers the runs, so it says which session was used last.
# MIRRORED is for how many more blocks the input is taken to come newest first.
SIZE, NEXT_STAMP, LEAST_STAMP, MIRRORED = range(4)
# The places in the `progress` of `extend`: items taken, ids written, and items held back.
TAKEN, WRITTEN, HELD = range(3)

# A session is trained while its length is below LONGEST, and below so many times the number of its
# different items. That stops a loop after a few rounds. An item that the history still holds adds
# more to the length, since a short loop trains the same few pairs many times in each round.
LONGEST, MOST_ROUNDS, REPEAT_LENGTH = 10_000, 4, 3
FEWEST_ITEMS = 10.77  # what the sketch gives when it is empty
LOOKAHEAD = 12  # items by which each step of prefetching runs ahead


class SessionTable(NamedTuple):
    slots: Int32s  # [a power of two]: open addressing; a session's number + 1
    scatter: int  # random, so that no keys can be made to crowd one part of `slots`
    counters: Int64s
    heads: Int64s  # [sessions, 4]
    stamps: Int64s
    items: Int32s  # [sessions, window]: the last ids, oldest first, with GONE for none


class Arrivals(NamedTuple):
    """New items, with each user's together and in order of time."""

    users: Int64s
    times: Int64s
    ids: Int32s
    keys: UInt64s


@compiled
def _home(table: SessionTable, user: int) -> uint64:
    return uint64(mix(uint64(user), uint64(table.scatter)) & uint64(len(table.slots) - 1))


@compiled
def _session_of(table: SessionTable, user: int) -> int:
    """Its number, or -1 if it is new and the table is full. A new one has a LENGTH of -1."""
    slot = _home(table, user)
    while table.slots[slot]:
        if table.heads[table.slots[slot] - 1, USER] == user:
            return int(int64(table.slots[slot]) - 1)
        slot = (slot + uint64(1)) & uint64(len(table.slots) - 1)
    new = int(table.counters[SIZE])
    if new == len(table.heads):
        return -1
    table.slots[slot] = table.counters[SIZE] = new + 1
    table.heads[new, USER], table.heads[new, LENGTH] = user, -1
    return new


@compiled
def _prefetch_ahead(table: SessionTable, users: Int64s, i: int) -> None:
    last = len(users) - 1
    prefetch(table.slots, int64(_home(table, users[min(i + 2 * LOOKAHEAD, last)])))
    session = int64(table.slots[_home(table, users[min(i + LOOKAHEAD, last)])]) - 1
    prefetch(table.heads, 4 * session)
    prefetch(table.stamps, session)
    prefetch(table.items, table.items.shape[1] * session)
    prefetch(table.items, table.items.shape[1] * (session + 1) - 1)


@compiled
def _with_item(variety: int, key: uint64) -> int:
    shift = 4 * int(int64(key >> uint64(60)))
    rank = min(count_trailing_zeros(key) + 1, 15)
    return int(variety + (max(rank - (variety >> shift & 15), 0) << shift))


@compiled
def _may_train(length: int, variety: int) -> int:
    if length < MOST_ROUNDS * FEWEST_ITEMS:
        return 1
    total = 0
    for shift in range(0, 64, 4):
        total += 1 << 15 - (variety >> shift & 15)
    return length < min(MOST_ROUNDS * FEWEST_ITEMS * (16 << 15) / total, LONGEST)


@compiled
def _is_recent(token: int, out: Int32s, start: int, end: int) -> int:
    found = False
    for at in range(start, end):
        found |= (out[uint64(at)] == token) | (out[uint64(at)] == TARGET_ONLY - token)
    return found


@compiled
def _end_run(table: SessionTable, session: int, out: Int32s, start: int, end: int) -> int:
    """Keeps the last ids of out[start:end] as history. Returns where the next run starts."""
    if end == start:
        return end
    items = table.items[session]
    for k in range(len(items)):
        at = end - len(items) + k
        items[k] = max(out[at], TARGET_ONLY - out[at]) if at >= start else GONE
    out[end] = END
    return end + 1


@compiled
def extend(
    table: SessionTable, new: Arrivals, gap: int, out: Int32s, held: Int32s, progress: Int64s
) -> None:
    """Adds items to their sessions, until the table is full. Writes a run for each to `out`.

    `held` gets the ids that a robot's session keeps out of the runs.
    """
    heads, window = table.heads, table.items.shape[1]
    i, o = progress[TAKEN], progress[WRITTEN]
    current, start = -1, o  # the session of the run that is being written
    while i < len(new.users):
        _prefetch_ahead(table, new.users, i)
        session, time = _session_of(table, new.users[i]), new.times[i]
        if session >= 0 and heads[session, LENGTH] >= 0 and time < heads[session, TIME] - gap:
            session = _session_of(table, new.users[i] | LATE)
        if session < 0:
            break
        head = heads[session]
        is_over = head[LENGTH] < 0 or abs(time - head[TIME]) > gap
        if is_over or session != current:
            start = o = _end_run(table, current, out, start, o)
            current, table.stamps[session] = session, table.counters[NEXT_STAMP]
            table.counters[NEXT_STAMP] += 1
        if is_over:
            head[TIME], head[LENGTH], head[VARIETY] = time, 0, 0
            for k in range(window):
                table.items[session, k] = GONE
        head[TIME] = max(head[TIME], time)
        variety = _with_item(head[VARIETY], new.keys[i])
        if new.ids[i] >= 0 and _may_train(head[LENGTH], variety):
            for k in range(window if o == start else 0):
                out[o] = TARGET_ONLY - table.items[session, k]
                o += table.items[session, k] >= 0
            is_repeat = _is_recent(new.ids[i], out, max(start, o - window), o)
            head[LENGTH] += REPEAT_LENGTH if is_repeat else 1
            head[VARIETY], out[o], o = variety, new.ids[i], o + 1
        elif new.ids[i] >= 0:
            held[progress[HELD]] = new.ids[i]
            progress[HELD] += 1
        i += 1
    progress[TAKEN], progress[WRITTEN] = i, _end_run(table, current, out, start, o)


@compiled
def place(table: SessionTable, users: Int64s, sessions: Int64s) -> int:
    """Finds or adds each user's session, until the table is full. Returns for how many it did."""
    for i in range(len(users)):
        _prefetch_ahead(table, users, i)
        sessions[i] = _session_of(table, users[i])
        if sessions[i] < 0:
            return i
    return len(users)


@compiled
def mark_ids(ids: Int32s, is_named: Bytes) -> None:
    """Marks those that stand in `ids`, as new items or as history."""
    for token in ids:
        if max(token, TARGET_ONLY - token) >= 0:
            is_named[uint64(max(token, TARGET_ONLY - token))] = 1


@compiled
def drop_old(table: SessionTable) -> None:
    """Removes the sessions below LEAST_STAMP, and indexes the rest. `slots` is empty."""
    heads, kept = table.heads, 0
    for session in range(table.counters[SIZE]):
        if table.stamps[session] >= table.counters[LEAST_STAMP]:
            table.stamps[kept] = table.stamps[session]
            for k in range(4):
                heads[kept, k] = heads[session, k]
            for k in range(table.items.shape[1]):
                table.items[kept, k] = table.items[session, k]
            kept += 1
    table.counters[SIZE] = kept
    for session in range(kept):
        prefetch(table.slots, int64(_home(table, heads[min(session + 32, kept - 1), USER])))
        slot = _home(table, heads[session, USER])
        while table.slots[slot]:
            slot = (slot + uint64(1)) & uint64(len(table.slots) - 1)
        table.slots[slot] = session + 1
