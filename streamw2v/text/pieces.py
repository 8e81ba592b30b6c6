"""Kernels that copy plain words, and look up the tokens of other pieces by their shape."""

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import mix
from streamw2v.text.keys import NO_KEY, key_of
from streamw2v.text.layout import (
    COPY,
    HOLE_COUNT,
    KEY_BYTES,
    SPACE,
    SPECIAL,
    TEMPLATE_END,
    Memo,
    Tables,
)
from streamw2v.text.shapes import is_boundary, next_wide_piece, piece_edge, write_key
from streamw2v.text.utf8 import copy

FULL_STOP, COLON, HYPHEN, UNDERSCORE = b".:-_"


@compiled
def _joins_letters(text: Bytes, at: int, tables: Tables) -> bool:
    before, after = tables.by_byte[text[at - 1]], tables.by_byte[text[at + 1]]
    return bool(text[at] in (FULL_STOP, HYPHEN, UNDERSCORE) and min(before, after) > SPACE)


@compiled
def _copy_plain(text: Bytes, i: int, stop: int, tables: Tables, out: Bytes, o: int) -> int:
    """Copies, folded and byte for byte, up to the first piece that is more than plain letters.

    Returns how far it got, which may be inside that piece.
    """
    shift = o - i
    while i < stop:
        written = tables.by_byte[text[uint64(i)]]
        if written != SPECIAL:
            out[uint64(i + shift)] = written
            i += 1
        elif is_boundary(text, i + (text[i] == FULL_STOP or text[i] == COLON), tables):
            out[uint64(i + shift)] = SPACE
            i += 1
        elif _joins_letters(text, i, tables):
            out[uint64(i + shift)] = text[i]
            i += 1
        else:
            break
    return i


@compiled
def _find_slot(memo: Memo, key: uint64) -> uint64:
    mask = uint64(len(memo.slots) - 1)
    slot = mix(key, uint64(memo.salt)) & mask
    while memo.slots[slot, 0] != key and memo.slots[slot, 0] != NO_KEY:
        slot = (slot + uint64(1)) & mask
    return uint64(slot)


@compiled
def _expand(
    templates: Bytes, at: int, text: Bytes, start: int, out: Bytes, o: int
) -> tuple[int, int]:
    """Writes the tokens of the piece at text[start]. Returns the new `at` and `o`."""
    while templates[uint64(at)] != TEMPLATE_END:
        byte = templates[uint64(at)]
        if byte == COPY:
            first, length = start + int64(templates[at + 1]), int64(templates[at + 2])
            for k in range(length):
                letter = text[uint64(first + k)]
                out[uint64(o + k)] = letter + 32 * ((letter >= 65) & (letter <= 90))
            at, o = at + 3, int(o + length)
        else:
            out[uint64(o)] = byte
            at, o = at + 1, o + 1
    return at + 1, o


@compiled
def split(
    text: Bytes,
    length: int,
    tables: Tables,
    memo: Memo,
    out: Bytes,
    holes: Int64s,
    keys: Bytes,
    report: Int64s,
) -> int:
    """Writes the tokens of text[:length] to `out`, and returns how many bytes they take.

    For each piece that the memo lacks, a row of `holes` gets its places in `out` and in `text`,
    and `keys` gets its key as a line.
    """
    i = o = hole_count = key_bytes = 0
    wide_start = wide_end = ahead_start = ahead_end = searched = 0
    while i < length:
        if i >= wide_end:  # take the next wide piece, joined with any that it overlaps
            wide_start, wide_end = ahead_start, ahead_end
            while True:
                ahead_start, ahead_end, searched = next_wide_piece(text, searched, length, tables)
                if ahead_start >= wide_end:
                    break
                wide_start, wide_end = min(wide_start, ahead_start), max(wide_end, ahead_end)
            if wide_start == wide_end == 0:
                continue
        start = _copy_plain(text, i, wide_start, tables, out, o)
        o, i = o + start - i, start
        if start < wide_start:
            while o > 0 and out[uint64(o - 1)] > SPACE:
                start, o = start - 1, o - 1
            i = piece_edge(text, i, 1, tables)
        elif start < length:
            i = wide_end
        else:
            break
        write_key(text, start, i - start, keys, key_bytes)
        key = key_of(keys, key_bytes, key_bytes + i - start)
        slot = _find_slot(memo, key)
        # Another thread may be filling this slot, so both halves are checked.
        template = int64(memo.slots[slot, 1]) if memo.slots[slot, 0] == key else 0
        if template:
            o = _expand(memo.templates, int(template), text, start, out, o)[1]
        else:
            holes[hole_count, 0], holes[hole_count, 1] = o, start
            hole_count, key_bytes = hole_count + 1, key_bytes + i - start + 1
    report[HOLE_COUNT], report[KEY_BYTES] = hole_count, key_bytes
    return o


@compiled
def fill(draft: Bytes, holes: Int64s, templates: Bytes, text: Bytes, out: Bytes) -> int:
    """Copies `draft` to `out`, with one of `templates` expanded at each hole."""
    i = o = at = 0
    for hole in range(len(holes) + 1):
        stop = holes[hole, 0] if hole < len(holes) else len(draft)
        copy(draft, i, out, o, stop - i)
        i, o = stop, o + stop - i
        if hole < len(holes):
            at, o = _expand(templates, at, text, holes[hole, 1], out, o)
    return o


@compiled
def remember(memo: Memo, keys: Bytes, lengths: Int64s, at: int) -> None:
    """Adds keys to the memo, whose templates are already stored one after another from `at`.

    Each row of `lengths` has the length of a key and that of its template.
    """
    start = 0
    for row in range(len(lengths)):
        key = key_of(keys, start, start + lengths[row, 0])
        slot = _find_slot(memo, key)
        memo.slots[slot, 1], memo.slots[slot, 0] = at, key
        start, at = start + lengths[row, 0], at + lengths[row, 1]
