"""The `words` tokenizer for blocks of bytes.

Kernels copy plain words, and cut everything else into pieces. The rules are asked once about each
shape of piece, and their answer is remembered as a template.
"""

import secrets
import threading
import unicodedata

import numpy as np

from streamw2v.arrays import Array
from streamw2v.text import layout, pieces, rules
from streamw2v.text.characters import BREAK, LETTER, SEPARATORS, UNSPACED, fold, normalize, outline
from streamw2v.text.cleaning import Cleaned, Cleaner
from streamw2v.text.layout import TEXT_PADDING
from streamw2v.text.markers import MARKERS
from streamw2v.text.tokenizer import Tokenizer

MEMO_ENTRIES = 1 << 18
MEMO_BYTES = 8 << 20
LONGEST_REMEMBERED = 64  # bytes of a piece that has no shape; a longer one will hardly come again

_END, _FLAG = bytes([layout.TEMPLATE_END]), bytes([layout.FLAG])


class FastWords:
    """Gives what `Tokenizer.split_by_rules` gives, with line ends and markers left in place.

    Threads may share one.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._tables = layout.Tables(_by_byte(), _timestamp_words())
        self._lock = threading.Lock()
        self._start_memo()

    def __call__(self, text: Cleaned) -> Array:
        """`text` comes from `clean_characters`."""
        draft = np.empty(layout.MOST_GROWTH * text.length, np.uint8)
        holes = np.empty((text.length // 2 + 1, 2), np.int64)
        keys = np.empty(text.length + TEXT_PADDING, np.uint8)
        report = np.zeros(2, np.int64)
        arrays = (draft, holes, keys, report)
        draft = draft[: pieces.split(text.padded, text.length, self._tables, self._memo, *arrays)]
        if not report[layout.HOLE_COUNT]:
            return draft
        missed = keys[: report[layout.KEY_BYTES] - 1].tobytes().split(b"\n")
        answers = {key: self._template(key) for key in set(missed)}
        self._learn(answers)
        templates = np.frombuffer(b"".join(map(answers.__getitem__, missed)), np.uint8)
        out = np.empty(len(draft) + len(templates) + report[layout.KEY_BYTES], np.uint8)
        return out[: pieces.fill(draft, holes[: len(missed)], templates, text.padded, out)]

    def _template(self, key: bytes) -> bytes:
        if not _is_shape(key):
            tokens = self._tokenizer.split_by_rules(
                key.replace(_FLAG, b"").decode(errors="replace")
            )
            return " ".join([*tokens, ""]).encode() + _END
        template = b""
        for start, end, name in rules.spans(key.decode()):
            template += name.encode() if name else bytes([layout.COPY, start, end - start])
            template += b" "
        return template + _END

    def _learn(self, answers: dict[bytes, bytes]) -> None:
        worthwhile = [
            (key, template)
            for key, template in answers.items()
            if _is_shape(key)
            or (len(key) <= LONGEST_REMEMBERED and len(template) <= layout.MOST_GROWTH * len(key))
        ][: min(MEMO_ENTRIES, MEMO_BYTES // 1024)]
        if not worthwhile:
            return
        keys, templates = zip(*worthwhile, strict=True)
        lengths = np.column_stack([list(map(len, keys)), list(map(len, templates))])
        padded_keys = np.frombuffer(b"".join(keys) + bytes(TEXT_PADDING), np.uint8)
        stored = np.frombuffer(b"".join(templates), np.uint8)
        with self._lock:
            if self._entries + len(keys) > MEMO_ENTRIES or self._used + len(stored) > MEMO_BYTES:
                self._start_memo()
            self._memo.templates[self._used : self._used + len(stored)] = stored
            pieces.remember(self._memo, padded_keys, lengths, self._used)
            self._entries += len(keys)
            self._used += len(stored)

    def _start_memo(self) -> None:
        """New arrays, because other threads may still be reading the old ones."""
        slots = np.zeros((2 * MEMO_ENTRIES, 2), np.uint64)
        self._memo = layout.Memo(slots, np.empty(MEMO_BYTES, np.uint8), secrets.randbits(63))
        self._entries, self._used = 0, 1  # a template at 0 would look like an empty slot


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
    table[0x80 : layout.FLAG] = range(0x80, layout.FLAG)  # letters, already folded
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
