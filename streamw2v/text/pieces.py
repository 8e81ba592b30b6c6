"""Kernels that copy plain words, and look up the tokens of other pieces by their shape."""

from numpy import int64, uint64

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import bytes_at_most, copy_64, count_trailing_zeros, mix, prefetch
from streamw2v.text.keys import NO_KEY, key_of
from streamw2v.text.layout import (
    COPY,
    FENCE,
    ICU,
    JIEBA,
    KEY,
    KIND,
    LENGTH,
    LF,
    LONGEST_REMEMBERED,
    LONGEST_TEMPLATE,
    MOST_GROWTH,
    PLACE,
    RULES,
    RUN,
    SPACE,
    SPECIAL,
    START,
    TEMPLATE_END,
    Memo,
    Missed,
    Tables,
)
from streamw2v.text.scanning import LOWER_CASE, PLUS, is_upper, letter_bits
from streamw2v.text.shapes import is_boundary, next_wide_piece, piece_edge, write_key
from streamw2v.text.utf8 import bytes_between, copy, han_leads

FULL_STOP, COLON, HYPHEN, UNDERSCORE, AT_SIGN = b".:-_@"
AHEAD = 8  # holes whose slots are on their way from memory


@compiled
def _joins_letters(text: Bytes, at: int, tables: Tables) -> bool:
    before, after = tables.by_byte[text[at - 1]], tables.by_byte[text[at + 1]]
    return bool(text[at] in (FULL_STOP, HYPHEN, UNDERSCORE) and min(before, after) > SPACE)


@compiled
def _copy_plain(text: Bytes, i: int, stop: int, tables: Tables, out: Bytes, o: int) -> int:
    """Copies byte for byte up to the first piece that is more than plain letters.

    Returns how far it got, which may be inside that piece. It may write 64 bytes more.
    """
    shift = o - i
    for chunk in range(i, stop, 64):
        copy_64(text, chunk, out, chunk + shift)
        plain = letter_bits(text, chunk) | bytes_between(text, chunk, 0x80, RUN - 1)
        plain |= bytes_between(text, chunk, SPACE, SPACE) | bytes_between(text, chunk, LF, LF)
        others = ~plain
        while others:
            at = chunk + count_trailing_zeros(others)
            if at >= stop:
                break
            others &= others - uint64(1)
            written = tables.by_byte[text[uint64(at)]]
            if written != SPECIAL:
                out[uint64(at + shift)] = written
            elif is_boundary(text, at + (text[at] == FULL_STOP or text[at] == COLON), tables):
                out[uint64(at + shift)] = SPACE
            elif not _joins_letters(text, at, tables):
                return int(at)
    return max(i, stop)


@compiled
def _run_at(text: Bytes, start: int) -> tuple[int, int]:
    """The kind of the run at text[start], and its end.

    One of Han characters alone is left to the rules if it has any that are rare or need composing.
    """
    at, rare, for_icu = start, uint64(0), uint64(0)
    while True:
        ends = bytes_at_most(text, at, 0x7F)
        inside = ~ends & (ends - uint64(1))
        others = inside & ~bytes_at_most(text, at, 0xBF) & ~han_leads(text, at)
        if others:
            kana = bytes_between(text, at, 0xE3, 0xE3) & bytes_between(text, at + 1, 0x81, 0x87)
            rare, for_icu = others, for_icu | others & (kana | bytes_between(text, at, 0xE0, 0xE1))
        at += count_trailing_zeros(ends)
        if ends:
            return ICU if for_icu else RULES if rare else JIEBA, int(at)


@compiled
def _fence_pluses(text: Bytes, start: int, end: int) -> bool:
    """Cuts a piece such as `red+shoes+10`, which will hardly come again. Says whether it did.

    Outside timestamps, the rules read a plus only in an email address and beside another plus.
    """
    found = False
    for at in range(start, end):
        if text[at] == AT_SIGN:
            return False
    for at in range(start, end):
        if text[at] == PLUS and text[at - 1] != PLUS and text[at + 1] != PLUS:
            text[at], found = FENCE, True
    return found


@compiled
def _first_slot(memo: Memo, key: uint64) -> uint64:
    return uint64(mix(key, uint64(memo.salt)) & uint64(len(memo.slots) - 1))


@compiled
def _find_slot(memo: Memo, key: uint64) -> uint64:
    slot = _first_slot(memo, key)
    while memo.slots[slot, 0] != key and memo.slots[slot, 0] != NO_KEY:
        slot = (slot + uint64(1)) & uint64(len(memo.slots) - 1)
    return uint64(slot)


@compiled
def _template_of(memo: Memo, key: uint64) -> int:
    """Where it starts, or 0. Another thread may be filling the slot, so both halves count."""
    slot = _find_slot(memo, key)
    return int(int64(memo.slots[slot, 1])) if memo.slots[slot, 0] == key else 0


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
                out[uint64(o + k)] = letter | LOWER_CASE * is_upper(letter)
            at, o = at + 3, int(o + length)
        else:
            out[uint64(o)] = byte
            at, o = at + 1, o + 1
    return at + 1, o


@compiled
def split(text: Bytes, length: int, tables: Tables, memo: Memo, out: Bytes, missed: Missed) -> int:
    """Writes the tokens of text[:length] to `out`, and returns how many bytes they take.

    Each piece that the memo lacks leaves a hole, and goes to `missed`. `text` may be changed.
    """
    i = o = holes = 0
    keys = missed.lines[RULES]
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
        kind = RULES
        if start < wide_start:
            while o > 0 and out[uint64(o - 1)] > SPACE:
                start, o = start - 1, o - 1
            if text[start] == RUN:
                kind, i = _run_at(text, start + 1)
            else:
                i = piece_edge(text, i, 1, tables)
        elif start < length:
            i = wide_end
        else:
            break
        start += kind != RULES
        size, at, is_shape = i - start, missed.used[kind], False
        if kind == RULES:
            is_shape = write_key(text, start, size, keys, at)
        key = key_of(keys, at, at + size) if kind == RULES else key_of(text, start, i)
        if not is_shape and size > LONGEST_REMEMBERED:
            key = NO_KEY
        template = _template_of(memo, key) if key != NO_KEY else 0
        if template:
            o = _expand(memo.templates, template, text, start, out, o)[1]
            continue
        if kind == RULES and start < wide_start and _fence_pluses(text, start, i):
            i = start
            continue
        hole, holes = missed.holes[holes], holes + 1
        hole[PLACE], hole[START], hole[LENGTH] = o, start, size
        hole[KIND], hole[KEY] = kind, key
        missed.used[kind] += size + 1
        if kind != RULES:
            copy(text, start, missed.lines[kind], at, size)
            missed.lines[kind, at + size] = LF
    for k in range(o):
        out[uint64(k)] |= LOWER_CASE * is_upper(out[uint64(k)])
    missed.used[-1] = holes
    return o


@compiled
def has_room(memo: Memo) -> bool:
    slots, size = memo.used[0], memo.used[1]
    return bool(2 * slots < len(memo.slots) and size + LONGEST_TEMPLATE <= len(memo.templates))


@compiled
def fill(
    draft: Bytes, holes: Int64s, templates: Bytes, cursors: Int64s, text: Bytes, out: Bytes,
    memo: Memo, added: Int64s,
) -> int:  # fmt: skip
    """Copies `draft` to `out`, with one of `templates` expanded at each hole.

    `cursors` says where the templates of each kind start. New ones are stored in the memo,
    but their slots do not lead to them yet: a row of `added` gets each slot and its value.
    """
    i = o = count = 0
    for row in range(len(holes)):
        hole = holes[row]
        if row + AHEAD < len(holes):
            prefetch(memo.slots, 2 * int64(_first_slot(memo, uint64(holes[row + AHEAD, KEY]))))
        copy(draft, i, out, o, hole[PLACE] - i)
        i, first, start = hole[PLACE], o + hole[PLACE] - i, cursors[hole[KIND]]
        end, o = _expand(templates, start, text, hole[START], out, first)
        cursors[hole[KIND]] = end
        key = uint64(hole[KEY])
        fits = o - first <= MOST_GROWTH * hole[LENGTH] and end - start <= LONGEST_TEMPLATE
        if key != NO_KEY and fits and has_room(memo):
            slot = _find_slot(memo, key)
            if memo.slots[slot, 0] == NO_KEY:
                memo.slots[slot, 0] = key
                copy(templates, start, memo.templates, memo.used[1], end - start)
                added[count, 0], added[count, 1] = slot, memo.used[1]
                memo.used[0], memo.used[1] = memo.used[0] + 1, memo.used[1] + end - start
                count += 1
    copy(draft, i, out, o, len(draft) - i)
    return o + len(draft) - i
