"""Finds words such as T恤 and Cloud Pro套餐, which the rules would cut where the script changes.

Only such *junctions* are looked at, so the time hardly depends on the number of words.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import compress, count

from streamw2v.arrays import Bytes, Int64s
from streamw2v.native.kernel import compiled
from streamw2v.native.simd import count_trailing_zeros
from streamw2v.text.characters import UNSPACED, fold_each, outline
from streamw2v.text.patterns import Span
from streamw2v.text.scanning import is_line_end
from streamw2v.text.utf8 import bytes_between

_MISSING_FROM_JIEBA = "B站 C位 C罗 K歌 K线 Q币 Q版 V领 ATM机 POS机 卡拉OK 维生素C 哆啦A梦"
_HAN = "\u3400-\u9fff"
_LATIN = "a-zA-Zａ-ｚＡ-Ｚ"
_SHORT_LATIN = re.compile("(?<![a-z0-9])[a-z0-9]{1,4}(?![a-z0-9])")
_CONTEXT = 5  # characters on each side of a junction, from which rjieba judges a mixed word


class MixedWords:
    """Knows `words`, and those that `cut`, the Chinese segmenter, leaves whole."""

    def __init__(self, words: Iterable[str], cut: Callable[[str], list[str]]) -> None:
        self._words = set(map(fold_each, [*words, *_MISSING_FROM_JIEBA.split()]))
        # For the two characters at a word's first junction: how far it may reach on each side.
        reaches: dict[str, set[Span]] = {}
        for word in self._words:
            unspaced = [character == UNSPACED for character in outline(word)]
            at = unspaced.index(not unspaced[0])
            reaches.setdefault(word[at - 1 : at + 1], set()).add((at, len(word) - at))
        self._reaches = {
            pair: sorted(found, key=lambda reach: (-sum(reach), reach))
            for pair, found in reaches.items()
        }
        self._cut = cut
        self._fold = lru_cache(1 << 14)(fold_each)
        self._in_jieba = lru_cache(1 << 14)(self._ask_jieba)

    def likely_lines(self, lines: Sequence[str]) -> Iterable[int]:
        return compress(count(), (not s.isascii() and self._junctions.search(s) for s in lines))

    def spans(self, line: str, start: int, end: int) -> Iterator[Span]:
        for match in self._junctions.finditer(line, start, end):
            for at in match.span():
                if start < at < end and (span := self._word_at(line, at, start, end)):
                    yield span
                    start = span[1]

    def _word_at(self, line: str, at: int, start: int, end: int) -> Span | None:
        pair = self._fold(line[at - 1 : at + 1])
        for before, after in self._reaches.get(pair, ()):
            first, last = at - before, at + after
            listed = start <= first and last <= end and self._fold(line[first:last]) in self._words
            if listed and not (_is_inside_word(line, first) or _is_inside_word(line, last)):
                return first, last
        if not "a" <= min(pair) <= "z":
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
        others = characters - unspaced
        others |= {chr(ord(c) + 0xFEE0) for c in others if "!" <= c <= "~"}  # at full width
        other = f"[{_LATIN}{re.escape(''.join(sorted(others)))}]"
        inner = f"[{_HAN}{''.join(c for c in sorted(unspaced) if not _HAN[0] <= c <= _HAN[-1])}]"
        return re.compile(f"{inner}(?:(?={other})|(?<={other}.))")


def _is_inside_word(line: str, at: int) -> bool:
    """Whether a cut before line[at] would split a Latin word or a number."""
    pair = fold_each(line[max(at - 1, 0) : at + 1])
    return len(pair) == 2 and pair.isascii() and pair.isalnum()


@compiled
def find_unspaced_lines(text: Bytes, at: int, stop: int, edges: Int64s) -> int:
    """Lists the start and end of each line that may hold a junction, and returns how many edges."""
    found = 0
    while at < stop:
        # How the UTF-8 of Thai and its neighbours starts, of kana and Han, and of rare Han.
        leads = bytes_between(text, at, 0xE0, 0xE1) | bytes_between(text, at, 0xE3, 0xE9)
        leads |= bytes_between(text, at, 0xF0, 0xF0)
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
