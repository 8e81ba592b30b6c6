"""Finds the words of scripts that are written without spaces.

rjieba cuts Chinese, and ICU cuts Japanese, Thai, Lao, Khmer and Burmese. Each is loaded when such
text first turns up.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import chain, compress, count

from streamw2v.text.characters import BREAK, UNSPACED, compose, normalize, outline
from streamw2v.text.mixed_words import MixedWords

# A line of a jieba dictionary may go on with a frequency and a tag.
_ENTRY = re.compile(r"(.*?\S)(?: ++[0-9]++(?: ++\w++)?| ++[a-z]++)?")
_CELL_END = re.compile("[\t,;]")  # in a list that a spreadsheet saved
_NOT_CHINESE = re.compile("[\u0e00-\u17ff\u3040-\u31ff]")
_MARKS_ALONE = re.compile(r" [^\w\s]+(?= )")
# Whole lines, or a part of a long one: ICU's time grows faster than the number of characters.
_ICU_AT_ONCE = re.compile(r".{0,2000}\n|.{1,2000}", re.DOTALL)
# rjieba cuts without the GIL, but holds it to make the strings, while other threads may wait.
_LINES_AT_ONCE = re.compile(rb".{1,3000}[^\n]*\n?", re.DOTALL)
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
        return self._cut_with_icu(run).split() if _NOT_CHINESE.search(run) else self._jieba(run)

    def split_chinese(self, runs: memoryview) -> bytes:
        """The same for a run of common Han characters on each line. A space follows each word."""
        parts = map(bytes.decode, _LINES_AT_ONCE.findall(runs))
        return b"".join([" ".join(self._jieba(part)).encode() for part in parts])

    def split_others(self, runs: memoryview) -> bytes:
        """The same for runs that are not Chinese, and are not yet composed."""
        text = compose(str(runs, "utf-8"))
        if BREAK not in text:
            return self._cut_with_icu(text).encode() if text else b""
        # A pile of accents has cut a run, and either part may be Chinese.
        lines = (chain(*map(self.split, line.split(BREAK))) for line in text.splitlines())
        return "".join(" ".join([*words, "\n"]) for words in lines).encode()

    def _cut_with_icu(self, text: str) -> str:
        """With spaces between the words. ICU takes no dictionary of ours, so ours go first."""
        parts: list[str] = []
        start = 0
        for at in compress(count(), map(self._initials.__contains__, text)) if self._words else ():
            words = (text[at : at + length] for length in self._lengths)
            if at >= start and (word := next(filter(self._words.__contains__, words), "")):
                parts += _icu_words(text[start:at]), word
                start = at + len(word)
        return " ".join([*parts, _icu_words(text[start:])])

    @cached_property
    def _jieba(self) -> Callable[[str], list[str]]:
        import rjieba

        if not self._words:
            return rjieba.cut  # type: ignore[no-any-return]
        segmenter = rjieba.Jieba()
        for word in sorted(self._words):
            segmenter.add_word(word, max(segmenter.suggest_freq(word), 100_000), None)
        return segmenter.cut  # type: ignore[no-any-return]


def _icu_words(text: str) -> str:
    from icu4py.breakers import WordBreaker

    for apart, whole in _RECOMPOSED.items():
        text = text.replace(apart, whole)
    words = chain.from_iterable(WordBreaker(part, "ja") for part in _ICU_AT_ONCE.findall(text))
    return _MARKS_ALONE.sub("", " ".join(["", *words, ""]))
