"""Finds words such as T恤 and Cloud Pro套餐, which the rules would cut where the script changes.

Only such *junctions* are looked at, so the time hardly depends on the number of words.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import compress, count

import numpy as np
from numpy import uint64

from streamw2v.arrays import Array, Bytes, Int64s, UInt32s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import count_trailing_zeros
from streamw2v.text.characters import UNSPACED, fold_each, outline
from streamw2v.text.patterns import Span
from streamw2v.text.scanning import is_line_end
from streamw2v.text.utf8 import bytes_between, decode, han_leads

_MISSING_FROM_JIEBA = "B站 C位 C罗 K歌 K线 Q币 Q版 V领 ATM机 POS机 卡拉OK 维生素C 哆啦A梦"
# The junctions of the mixed words in rjieba's dictionary. It is asked about no others.
_JIEBA_JUNCTIONS = """
    a制 a型 a座 a股 a轮 a卡 b型 b座 b股 b轮 b机 b超 c座 c盘 c语 c卡 c机 d座 d盘 d版 d机 d盒 e座 e盘
    e化 e通 f座 f盘 g盘 h盘 h股 h值 i盘 k党 k歌 l机 m卡 n年 o型 p机 p卡 p地 p电 q号 q版 s店 s订 t台
    t型 t恤 t盘 u盘 x光 x射 z盘 大s 小s 阿q
"""
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}
_SHORT_LATIN = re.compile("(?<![a-z0-9])[a-z0-9]{1,4}(?![a-z0-9])")
_CONTEXT = 5  # characters on each side of a junction, from which rjieba judges a mixed word


class MixedWords:
    """Knows `words`, and those that `cut`, the Chinese segmenter, leaves whole."""

    def __init__(self, words: Iterable[str], cut: Callable[[str], list[str]]) -> None:
        self._words = set(map(fold_each, [*words, *_MISSING_FROM_JIEBA.split()]))
        # For the two characters at a word's first junction: how far it may reach on each side.
        reaches: dict[str, set[Span]] = {pair: set() for pair in _JIEBA_JUNCTIONS.split()}
        self._jieba_junctions = {spelling for pair in reaches for spelling in _spellings(pair)}
        for word in self._words:
            unspaced = [character == UNSPACED for character in outline(word)]
            at = unspaced.index(not unspaced[0])
            reaches.setdefault(word[at - 1 : at + 1], set()).add((at, len(word) - at))
        self._reaches = {
            spelling: sorted(found, key=lambda reach: (-sum(reach), reach))
            for pair, found in reaches.items()
            for spelling in _spellings(pair)
        }
        self._cut = cut
        self._fold = lru_cache(1 << 14)(fold_each)
        self._in_jieba = lru_cache(1 << 14)(self._ask_jieba)

    @cached_property
    def partners(self) -> Array:
        """For `find_junction_lines`: by code point, what may stand before and after a character.

        Each is a set of bits, with one for the low five bits of each such neighbour's code point.
        """
        table = np.zeros((sys.maxunicode + 1, 2), np.uint32)
        for first, second in map(tuple, self._reaches):
            if outline(second) == UNSPACED:
                table[ord(second), 0] |= 1 << ord(first) % 32
            else:
                table[ord(first), 1] |= 1 << ord(second) % 32
        return table

    def likely_lines(self, lines: Sequence[str]) -> Iterable[int]:
        return compress(count(), (not s.isascii() and self._junctions.search(s) for s in lines))

    def spans(self, line: str, start: int, end: int) -> Iterator[Span]:
        for match in self._junctions.finditer(line, start, end):
            for at in match.span():
                if start < at < end and (span := self._word_at(line, at, start, end)):
                    yield span
                    start = span[1]

    def _word_at(self, line: str, at: int, start: int, end: int) -> Span | None:
        pair = line[at - 1 : at + 1]
        for before, after in self._reaches.get(pair, ()):
            first, last = at - before, at + after
            listed = start <= first and last <= end and self._fold(line[first:last]) in self._words
            if listed and not (_is_inside_word(line, first) or _is_inside_word(line, last)):
                return first, last
        if pair not in self._jieba_junctions:
            return None
        first = max(start, at - _CONTEXT)
        span = self._in_jieba(line[first : min(end, at + _CONTEXT)], at - first)
        return span and (first + span[0], first + span[1])

    def _ask_jieba(self, window: str, at: int) -> Span | None:
        """The word of rjieba's dictionary that reaches across window[at], if there is one."""
        window = fold_each(window.encode(errors="replace").decode())  # rjieba refuses bad bytes
        latin = next((m for m in _SHORT_LATIN.finditer(window) if at in m.span()), None)
        if not latin:
            return None
        start = 0
        for word in self._cut(window[: latin.start()] + latin[0].upper() + window[latin.end() :]):
            end = start + len(word)
            if start < at < end and start <= latin.start() and latin.end() <= end:
                return start, end
            start = end
        return None

    @cached_property
    def _junctions(self) -> re.Pattern[str]:
        """Matches an unspaced character that has a junction before or after it."""
        characters = {character for pair in self._reaches for character in pair}
        unspaced = {character for character in characters if outline(character) == UNSPACED}
        inner, other = (
            f"[{re.escape(''.join(sorted(kind)))}]" for kind in (unspaced, characters - unspaced)
        )
        return re.compile(f"{inner}(?:(?={other})|(?<={other}.))")


def _spellings(pair: str) -> set[str]:
    """In either case, and at either width."""
    cases = [spelling for spelling in (pair, pair.upper()) if len(spelling) == 2]
    return {*cases, *(spelling.translate(_FULL_WIDTH) for spelling in cases)}


def _is_inside_word(line: str, at: int) -> bool:
    """Whether a cut before line[at] would split a Latin word or a number."""
    pair = fold_each(line[max(at - 1, 0) : at + 1])
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


@compiled
def _has_partner(text: Bytes, at: int, partners: UInt32s) -> bool:
    code, width = decode(text, at)
    if not partners[code, 0] | partners[code, 1]:
        return False
    # The last byte of a character ends in the low bits of its code point.
    before, after = text[at - 1], decode(text, at + width)[0] or text[at + width]
    if partners[code, 0] >> (before & 31) & 1 and not han_leads(text, at - 3) & uint64(1):
        return True
    return bool(partners[code, 1] >> (after & 31) & 1 and ~han_leads(text, at + width) & uint64(1))


@compiled
def find_junction_lines(text: Bytes, at: int, stop: int, partners: UInt32s, edges: Int64s) -> int:
    """Lists the start and end of each line that may hold a junction, and returns how many edges."""
    found = 0
    while at < stop:
        leads = bytes_between(text, at, 0xE0, 0xF0)  # unspaced characters take 3 or 4 bytes
        if leads:
            leads &= ~(han_leads(text, at - 3) & han_leads(text, at + 3))
        while leads and not _has_partner(text, at + count_trailing_zeros(leads), partners):
            leads &= leads - uint64(1)
        at += count_trailing_zeros(leads)
        if leads:
            start = at
            while not is_line_end(text[start - 1]):
                start -= 1
            while not is_line_end(text[at]):
                at += 1
            edges[found], edges[found + 1] = start, at
            found += 2
    return found
