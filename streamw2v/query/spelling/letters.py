"""The letters of many words in one array, and the integer keys that spellings are looked up by."""

import unicodedata
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from streamw2v.arrays import Array

LONGEST_WORD = 40  # characters; anything longer is not a word that someone typed
KEY_BITS = 47
SHORTEST_GRAM, LONGEST_GRAM = 3, 8
SYMBOL_BITS = 5  # for each letter of an n-gram after its first three
SYMBOLS = 1 << SYMBOL_BITS
TAIL_BITS = SYMBOL_BITS * (LONGEST_GRAM - SHORTEST_GRAM)
VOWELS = "aeiouy"

_VOWELS = np.array([*map(ord, VOWELS)], np.uint32)
_BREAK = ord("\n")
_HAN_FLAG = 1 << 21  # above every code point, and above three letters of seven bits
_BASE = 0x9E3779B97F4A7C15
_POWERS = np.array([pow(_BASE, n + 1, 1 << 64) for n in range(LONGEST_WORD + 1)], np.uint64)
_INVERSE = np.uint64(pow(_BASE, -1, 1 << 64))


class Letters:
    """Words of up to LONGEST_WORD characters, folded. A 0 stands before and after each.

    Each array has an entry for each place in `codes` but the last, unless it says otherwise.
    """

    def __init__(self, words: Sequence[str]) -> None:
        text = "\n".join(["", *words, ""])
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        table = np.arange(codes.max() + 1, dtype=np.uint32)
        present = np.flatnonzero(np.bincount(codes))
        table[present] = [ord(_folded_letter(chr(code))) for code in present.tolist()]
        table[_BREAK] = 0
        self.codes: Array = table.take(codes)
        self.breaks = np.flatnonzero(codes == _BREAK)
        self.lengths = np.diff(self.breaks) - 1  # of each word
        self.owners = np.repeat(np.arange(len(words)), self.lengths + 1)

    @cached_property
    def is_han(self) -> Array:
        """For every place, the last included."""
        return _is_han(self.codes)

    @cached_property
    def letter_sets(self) -> Array:
        """For each word, a bit for each of its letters."""
        return np.bitwise_or.reduceat(np.uint32(1) << self._narrow[:-1], self.breaks[:-1])

    @cached_property
    def _narrow(self) -> Array:
        return _symbols(self.codes)

    def count(self, marked: Array) -> Array:
        """How many marked places each word has."""
        return np.bincount(self.owners[marked[: len(self.owners)]], minlength=len(self.lengths))

    def room(self) -> Array:
        """The length of the longest n-gram that starts here, with the 0s at the word's ends."""
        room: Array = self.breaks[1:].repeat(self.lengths + 1) - np.arange(len(self.owners)) + 1
        return np.where(self.is_han[:-1] | self.is_han[1:], 0, room)

    def gram_keys(self) -> Array:
        """The next eight letters, so that an n-gram's occurrences are a range of sorted keys.

        A Chinese character is a key by itself.
        """
        size = len(self.owners)
        padding = np.zeros(LONGEST_GRAM, np.uint32)
        codes, narrow = (np.concatenate([each, padding]) for each in (self.codes, self._narrow))
        wide = _symbols(codes, 128)
        head = wide[:size] << 14 | wide[1 : size + 1] << 7 | wide[2 : size + 2]
        head = np.where(self.is_han[:-1], codes[:size] | _HAN_FLAG, head)
        tail = np.zeros(size, np.uint32)
        for ahead in range(SHORTEST_GRAM, LONGEST_GRAM):
            tail <<= SYMBOL_BITS
            tail |= narrow[ahead : size + ahead]
        keys: Array = head.astype(np.uint64) << TAIL_BITS | tail
        return keys

    def deletion_keys(self) -> Array:
        """A hash of the word without this letter, or at its opening 0, of the whole word.

        Two words that are one edit apart always have one of these in common.
        """
        sizes, starts = self.lengths + 1, self.breaks[:-1]
        terms = self.codes[:-1] * _POWERS[np.arange(len(self.owners)) - starts.repeat(sizes)]
        sums = np.cumsum(terms)
        before = sums - terms - sums[starts].repeat(sizes)
        after = sums[self.breaks[1:] - 1].repeat(sizes) - sums
        wholes = after[starts]
        after *= _INVERSE
        after[starts] = wholes
        keys: Array = (before + after) >> (64 - KEY_BITS)
        return keys

    def skeleton_keys(self) -> Array:
        """For each word: its set of consonants, its first letter, and in the last bits its length.

        Wrong vowels, doubled letters and letters out of order change only the length.
        """
        symbols = self._narrow
        consonants = self.letter_sets & ~np.bitwise_or.reduce(np.uint32(1) << _symbols(_VOWELS))
        keys: Array = consonants.astype(np.uint64) << SYMBOL_BITS | symbols[self.breaks[:-1] + 1]
        return np.asarray(keys << 8 | self.lengths.astype(np.uint64))

    def trigrams(self) -> Array:
        """Each letter, and each closing 0, with the two before it, as a number below SYMBOLS**3."""
        symbols = self._narrow
        earlier = np.where(symbols[:-1] == 0, 0, np.roll(symbols[:-1], 1))
        trigrams: Array = (earlier * SYMBOLS + symbols[:-1]) * SYMBOLS + symbols[1:]
        return trigrams


def gram_ranges(keys: Array, sizes: Array | int = SHORTEST_GRAM) -> tuple[Array, Array]:
    """The lowest and highest of the keys that share the first `sizes` letters with `keys`."""
    free = np.uint64((1 << SYMBOL_BITS * (LONGEST_GRAM - sizes)) - 1)
    return keys & ~free, keys | free


def common_letters(keys: Array, others: Array) -> Array:
    """How many first letters each pair of gram keys has in common, if that is three or more."""
    differing_bits = np.frexp((keys ^ others).astype(np.int32))[1]
    return np.asarray(LONGEST_GRAM - (differing_bits + SYMBOL_BITS - 1) // SYMBOL_BITS)


def folded(word: str) -> str:
    """In lower case, without accents, and in Simplified characters. Its length stays."""
    return word.lower() if word.isascii() else "".join(map(_folded_letter, word))


@lru_cache(maxsize=1 << 16)
def _folded_letter(letter: str) -> str:
    if _is_han(np.array(ord(letter))):
        return _to_simplified()(letter)[0]
    letter = letter.lower()[0]
    if letter < "\u0530" or "\u1e00" <= letter < "\u2000":  # Latin, Greek and Cyrillic
        return unicodedata.normalize("NFD", letter)[0]
    return letter


@cache
def _to_simplified() -> Callable[[str], str]:
    from opencc import OpenCC

    convert: Callable[[str], str] = OpenCC("tw2s").convert  # t2s, and Taiwan's forms such as 裡
    return convert


def _is_han(codes: Array) -> Array:
    found: Array = ((codes >= 0x3400) & (codes < 0xA000)) | ((codes >= 0x20000) & (codes < 0x40000))
    return found


def _symbols(codes: Array, count: int = SYMBOLS) -> Array:
    """Below `count`, and 0 only for 0. The letters of one alphabet mostly stay apart."""
    remainders = codes - codes // (count - 1) * (count - 1)  # numpy vectorizes // but not %
    symbols: Array = remainders + (codes != 0)
    return symbols
