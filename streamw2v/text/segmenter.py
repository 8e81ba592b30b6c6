"""Finds the words of scripts that are written without spaces.

rjieba cuts Chinese, and ICU cuts Japanese, Thai, Lao, Khmer and Burmese. Each is loaded when such
text first turns up.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from streamw2v.text.characters import UNSPACED, normalize, outline
from streamw2v.text.mixed_words import MixedWords

# A line of a jieba dictionary may go on with a frequency and a tag.
_ENTRY = re.compile(r"(.*?\S)(?: ++[0-9]++(?: ++\w++)?| ++[a-z]++)?")
_CELL_END = re.compile("[\t,;]")  # in a list that a spreadsheet saved
_NOT_CHINESE = re.compile("[\u0e00-\u17ff\u3040-\u31ff]")
_ICU_AT_ONCE = 2000  # characters; its time grows faster than their number
# NFKC takes these Thai and Lao letters apart, and ICU's dictionaries have them whole.
_RECOMPOSED = {"\u0e4d\u0e32": "\u0e33", "\u0ecd\u0eb2": "\u0eb3"}


class Segmenter:
    def __init__(self, user_dict: Iterable[str]) -> None:
        cells = (_CELL_END.split(line.strip(), 1)[0].strip('"') for line in user_dict)
        lines = (_ENTRY.fullmatch(" ".join(normalize(cell).split())) for cell in cells)
        entries = [(line[1], outline(line[1])) for line in lines if line]
        self._words = {word for word, shape in entries if set(shape) == {UNSPACED}}
        self._lengths = sorted(set(map(len, self._words)), reverse=True)
        self._initials = {word[0] for word in self._words}
        mixed = [word for word, shape in entries if UNSPACED in shape and word not in self._words]
        self.mixed_words = MixedWords(mixed, lambda text: self._jieba(text))

    def split(self, run: str) -> list[str]:
        """The words of a run of unspaced characters."""
        if not _NOT_CHINESE.search(run):
            return self._jieba(run)
        words, start, at = [], 0, 0
        while self._words and at < len(run):  # ICU takes no dictionary of ours
            lengths = self._lengths if run[at] in self._initials else ()
            word = next((w for n in lengths if (w := run[at : at + n]) in self._words), "")
            if word:
                words += [*_cut_with_icu(run[start:at]), word]
                start = at + len(word)
            at += len(word) or 1
        return [*words, *_cut_with_icu(run[start:])]

    @cached_property
    def _jieba(self) -> Callable[[str], list[str]]:
        import rjieba

        if not self._words:
            return rjieba.cut  # type: ignore[no-any-return]
        segmenter = rjieba.Jieba()
        for word in sorted(self._words):
            segmenter.add_word(word, max(segmenter.suggest_freq(word), 100_000), None)
        return segmenter.cut  # type: ignore[no-any-return]


def _cut_with_icu(run: str) -> Iterator[str]:
    from icu4py.breakers import WordBreaker

    for apart, whole in _RECOMPOSED.items():
        run = run.replace(apart, whole)
    for start in range(0, len(run), _ICU_AT_ONCE):
        for word in WordBreaker(run[start : start + _ICU_AT_ONCE], "ja"):
            if any(map(str.isalnum, word)):
                yield word
