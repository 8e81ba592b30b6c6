"""Brings each user's events in a block together, in order of time."""

import os
from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from streamw2v.arrays import Array, Int64s, UInt64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix
from streamw2v.text.splitter import Tokens

# Which way a block runs in time. A short one that runs BACKWARDS may be one client's late burst.
OLDEST_FIRST, UNCLEAR, BACKWARDS, NEWEST_FIRST = range(4)
FEWEST_STEPS, LONGEST_BURST, CLEAR_SHARE = 16, 500, 0.9
_SCATTER = int.from_bytes(os.urandom(8), signed=True) | 1  # so that no keys can crowd the slots


class Events(NamedTuple):
    """A block's items, with each user's together and in order of time."""

    tokens: Tokens  # with no ends of sentences
    users: Array  # uint64: the hash of each item's session key, which is even and not zero
    times: Array  # in microseconds
    direction: int


def ordered(
    tokens: Tokens, places: Array, owners: Array, users: Array, times: Array, is_start: bool
) -> Events:
    """The tokens at `places`, each of which belongs to the event that `owners` names."""
    users, times, groups = users[owners], times[owners], np.empty(len(places), np.int64)
    slots = np.zeros(1 << (2 * len(places)).bit_length(), np.int64)
    steps = np.zeros((2, 2), np.int64)
    _group(users, times, _SCATTER, slots, groups, steps)
    direction = _direction(steps, is_start)
    by_time = np.arange(len(places))
    if direction >= BACKWARDS:  # events of the same time are in reverse too
        by_time = np.argsort(-owners, kind="stable")
    if steps[0, 1] or direction >= BACKWARDS:
        by_time = by_time[np.argsort(times[by_time], kind="stable")]
    order = np.empty_like(by_time)
    _sort_by_group(groups, by_time, np.zeros(len(places) + 1, np.int64), order)
    places = places[order]
    items = Tokens(tokens.text, tokens.keys[places], tokens.starts[places], len(places), 0)
    return Events(items, users[order], times[order], direction)


def _direction(steps: Array, is_start: bool) -> int:
    """By the steps within users, if there are enough."""
    forward, back = steps[int(steps[0].sum() < FEWEST_STEPS)].tolist()
    if forward + back < FEWEST_STEPS or max(forward, back) < CLEAR_SHARE * (forward + back):
        return UNCLEAR
    if forward > back:
        return OLDEST_FIRST
    return NEWEST_FIRST if is_start or back > LONGEST_BURST else BACKWARDS


@compiled
def _group(
    users: UInt64s, times: Int64s, scatter: int, slots: Int64s, groups: Int64s, steps: Int64s
) -> None:
    """Gives each item the place of its user's first one. `slots` is an empty hash table.

    `steps` counts the steps forward and back in time: within users, and from item to item.
    """
    mask = uint64(len(slots) - 1)
    for i in range(len(users)):
        slot = mix(users[i], uint64(scatter)) & mask
        while slots[slot] and users[slots[slot] - 1] != users[i]:
            slot = (slot + uint64(1)) & mask
        groups[i], last = i, int64(slots[slot]) - 1
        if last >= 0:
            groups[i] = groups[last]
            steps[0, 0] += times[i] > times[last]
            steps[0, 1] += times[i] < times[last]
        steps[1, 0] += times[i] > times[max(i - 1, 0)]
        steps[1, 1] += times[i] < times[max(i - 1, 0)]
        slots[slot] = i + 1


@compiled
def _sort_by_group(groups: Int64s, places: Int64s, starts: Int64s, order: Int64s) -> None:
    """A stable counting sort of `places`. `starts` is zeros."""
    for group in groups:
        starts[group + 1] += 1
    for group in range(len(groups)):
        starts[group + 1] += starts[group]
    for place in places:
        order[starts[groups[place]]] = place
        starts[groups[place]] += 1
