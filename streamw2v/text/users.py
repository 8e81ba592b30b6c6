"""A user: the hash of a session key, which is all that is ever kept of the key.

Hashes are saved in checkpoints and shared among workers, so they must never change.
"""

from collections.abc import Iterable

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int64s, UInt64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix
from streamw2v.text.event_columns import token_of
from streamw2v.text.keys import NO_KEY, ODD, key_of

SALT = uint64(0xA0761D6478BD642F)  # or user 7 would have the hash of item 7
PADDING = bytes(16)  # that `key_of` may read
NOBODY = np.empty(0, np.uint64)


def hash_users(data: bytes, starts: Array, ends: Array, nulls: Array = NOBODY) -> Array:
    """Even numbers for the keys in `data`. An empty key, or one of the `nulls`, gives NO_KEY."""
    users = np.empty(len(starts), np.uint64)
    _hash_users(np.frombuffer(data + PADDING, np.uint8), starts, ends, nulls, users)
    return users


def users_of(keys: Iterable[bytes]) -> Array:
    """The hashes that these keys may have: in a field, and as a Kafka record's key."""
    forms = [form for key in keys for form in dict.fromkeys([key, token_of(key)])]
    lengths = np.array(list(map(len, forms)), np.int64)
    return hash_users(b"".join(forms), lengths.cumsum() - lengths, lengths.cumsum())


@compiled
def is_among(key: uint64, keys: UInt64s) -> int:
    found = False
    for other in keys:
        found |= key == other
    return found


@compiled
def _hash_users(text: Bytes, starts: Int64s, ends: Int64s, nulls: UInt64s, users: UInt64s) -> None:
    for i in range(len(users)):
        user = max(mix(key_of(text, starts[i], ends[i]) ^ SALT, ODD) & ~uint64(1), uint64(2))
        users[i] = NO_KEY if ends[i] == starts[i] or is_among(user, nulls) else user
