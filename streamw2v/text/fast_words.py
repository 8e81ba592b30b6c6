"""The `words` tokenizer for blocks of bytes.

Kernels copy plain words, and cut everything else into pieces. The rules are asked once about each
shape of piece, and their answer is remembered as a template. Runs of Chinese, Japanese and Thai go
to the segmenter together.
"""

import secrets
import threading
import unicodedata
from functools import lru_cache

import numpy as np

from streamw2v.arrays import Array
from streamw2v.native.kernel import interpreted
from streamw2v.text import layout, pieces, rules
from streamw2v.text.characters import BREAK, LETTER, SEPARATORS, UNSPACED, fold, normalize, outline
from streamw2v.text.cleaning import Cleaned, Cleaner
from streamw2v.text.layout import TEXT_PADDING
from streamw2v.text.markers import MARKERS
from streamw2v.text.tokenizer import Tokenizer

MEMO_ENTRIES = 1 << 18
MEMO_BYTES = 8 << 20

_END, _FLAGS = bytes([layout.TEMPLATE_END]), bytes([layout.FLAG, layout.RUN])


class FastWords:
    """Gives what `Tokenizer.split_by_rules` gives, with line ends and markers left in place.

    Threads may share one.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._tables = layout.Tables(_by_byte(), _timestamp_words())
        self._lock = threading.Lock()
        self._memo = _new_memo()

    def __call__(self, text: Cleaned) -> Array:
        """`text` comes from `clean_characters`."""
        draft = np.empty(layout.MOST_GROWTH * text.length + TEXT_PADDING, np.uint8)
        missed = layout.Missed(
            np.empty((text.length // 2 + 1, layout.HOLE_COLUMNS), np.int64),
            np.empty((len(layout.KINDS), text.length + TEXT_PADDING), np.uint8),
            np.zeros(len(layout.KINDS) + 1, np.int64),
        )
        length = pieces.split(text.padded, text.length, self._tables, self._memo, draft, missed)
        *sizes, hole_count = missed.used.tolist()
        if not hole_count:
            return draft[:length]
        keys, chinese, others = (missed.lines[kind, : sizes[kind]].data for kind in layout.KINDS)
        by_kind = [
            self._templates(bytes(keys).split(b"\n")[:-1]),
            self._tokenizer.segmenter.split_chinese(chinese).replace(b"\n", _END),
            self._tokenizer.segmenter.split_others(others).replace(b"\n", _END),
        ]
        templates = np.frombuffer(b"".join(by_kind), np.uint8)
        out = np.empty(length + len(templates) + len(keys), np.uint8)
        cursors = np.cumsum([0, *map(len, by_kind)])
        holes, added = missed.holes[:hole_count], np.empty((hole_count, 2), np.int64)
        with self._lock:
            memo, before = self._memo, self._memo.used[0]
            length = pieces.fill(
                draft[:length], holes, templates, cursors, text.padded, out, memo, added
            )
            # Only now, so that no thread is led to a template before it can see it.
            slots, starts = added[: memo.used[0] - before].T
            memo.slots[slots, 1] = starts
            if not interpreted(pieces.has_room)(memo):
                self._memo = _new_memo()  # other threads may still be reading the old one
        return out[:length]

    def _templates(self, keys: list[bytes]) -> bytes:
        answers = {
            key: _template_of_shape(key) if _is_shape(key) else self._template_of_text(key)
            for key in set(keys)
        }
        return b"".join(map(answers.__getitem__, keys))

    def _template_of_text(self, key: bytes) -> bytes:
        text = key.translate(None, _FLAGS).decode(errors="replace")
        return " ".join([*self._tokenizer.split_by_rules(text), ""]).encode() + _END


@lru_cache(1 << 12)  # for when Chinese clauses have filled the memo, and it starts again
def _template_of_shape(shape: bytes) -> bytes:
    template = b""
    for start, end, name in rules.spans(shape.decode()):
        template += name.encode() if name else bytes([layout.COPY, start, end - start])
        template += b" "
    return template + _END


def _new_memo() -> layout.Memo:
    slots, templates = np.zeros((2 * MEMO_ENTRIES, 2), np.uint64), np.empty(MEMO_BYTES, np.uint8)
    used = np.array([0, 1])  # a template at 0 would look like an empty slot
    return layout.Memo(slots, templates, used, secrets.randbits(63))


def _is_shape(key: bytes) -> bool:
    return len(key) <= layout.LONGEST_SHAPE and key.isascii()


def _character_entry(character: str) -> int:
    normal = normalize(character)
    if not normal:
        return layout.DROP
    if len(normal) == 1 and normal.isascii():
        return ord(normal)
    if outline(normal) == BREAK:
        return layout.FENCE
    if set(outline(normal)) == {UNSPACED}:
        return layout.FENCED
    folded = fold(normal)
    same_width = len(folded) == 1 and len(folded.encode()) == len(character.encode())
    # Jamo are the only letters that merge with the letter before them.
    if outline(normal) == LETTER and same_width and not _is_jamo(normal):
        return ord(folded)
    return layout.FLAGGED


def _is_jamo(character: str) -> bool:
    name = unicodedata.name(character, "")
    return name.startswith("HANGUL") and "SYLLABLE" not in name


def _by_byte() -> Array:
    table = np.full(256, layout.SPECIAL, np.uint8)
    table[0x80 : layout.RUN] = range(0x80, layout.RUN)  # letters, already folded
    table[list(SEPARATORS.encode())] = layout.SPACE
    table[list(MARKERS)] = list(MARKERS)
    for character in map(chr, range(0x80)):
        if character.isalpha() or character in "\r\n":
            table[ord(character)] = ord(fold(character))
    return table


def _timestamp_words() -> Array:
    table = np.zeros(32**3, np.uint8)
    for word in rules.TIMESTAMP_WORDS:
        table[sum((ord(letter) & 31) << 5 * k for k, letter in enumerate(word))] = 1
    return table


clean_characters = Cleaner(_character_entry)
