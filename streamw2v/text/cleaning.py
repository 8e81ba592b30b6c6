"""The first pass over a block: finds damage, counts lines, and respells single characters."""

import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.text import layout, utf8
from streamw2v.text.layout import TEXT_PADDING


class Cleaned(NamedTuple):
    padded: Array  # the text, with BAD_BYTE for each byte that was not UTF-8, then newlines
    length: int
    input_length: int
    lines: int  # that are not empty
    bad_bytes: int
    null_runs: int  # UTF-16 is full of them, while a log's hole after a crash is just one
    kept: list[str] | None = None  # see `masking.Marked`; None if the text has no marker

    @property
    def flaws(self) -> int:
        return self.bad_bytes + self.null_runs

    @property
    def is_garbled(self) -> bool:
        """Binary data or another encoding, not text with some damage."""
        return 5 * self.flaws > max(self.input_length, 16)

    def sound_tokens(self) -> Array:
        """The text without the whitespace-separated tokens that hold damage."""
        text = self.padded[: self.length]
        if self.bad_bytes:
            utf8.blank_damaged_tokens(text)
        return text


class Cleaner:
    def __init__(self, entry: Callable[[str], int]) -> None:
        """`entry` says what to write for a character beyond ASCII, and is asked once for each."""
        self._table = np.zeros(sys.maxunicode + 1, np.uint32)
        self._entry = entry

    def __call__(self, data: bytes | memoryview) -> Cleaned:
        out = np.empty(2 * len(data) + TEXT_PADDING, np.uint8)
        unseen = np.empty(len(data) // 2, np.int32)
        while True:
            report = np.zeros(4, np.int64)
            length = utf8.clean(np.frombuffer(data, np.uint8), self._table, out, unseen, report)
            lines, bad_bytes, null_runs, unseen_count = report.tolist()
            if not unseen_count:
                padded = out[: length + TEXT_PADDING]
                return Cleaned(padded, length, len(data), lines, bad_bytes, null_runs)
            for code in set(unseen[:unseen_count].tolist()):
                self._table[code] = self._entry(chr(code))


clean_spaces = Cleaner(lambda character: layout.SPACE if character.isspace() else ord(character))
