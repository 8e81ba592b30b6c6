"""Text to tokens, in plain Python. Queries go by this, and training must agree with it."""

import re
from collections.abc import Callable
from functools import cached_property

from streamw2v.settings import Settings
from streamw2v.text.characters import COLOUR_CODE, HAN, fold, normalize, outline
from streamw2v.text.patterns import UserPatterns

_SPACE = re.compile(r"[\s\x00-\x20]")
_LINE_END = re.compile("[\r\n]")
_CLASS_TOKEN = re.compile(r"<\w+>")


class Tokenizer:
    """
    >>> Tokenizer(Settings()).split("Jun 14 15:16:01 sshd[24200]: Wi-Fi lost at 10.0.0.7")
    ['<time>', 'sshd', '<pid>', 'wi-fi', 'lost', 'at', '<ip>']
    """

    def __init__(self, settings: Settings) -> None:
        self.exact = settings.tokenizer == "whitespace"
        # A jieba dictionary line may go on with a frequency and a tag.
        entries = [line.split()[0] for line in map(normalize, settings.user_dict) if line.split()]
        self._chinese_words = [word for word in entries if set(outline(word)) == {HAN}]
        mixed = {word for word in entries if HAN in outline(word)} - set(self._chinese_words)
        keep = list(settings.keep)
        if mixed and not self.exact:  # the segmenter only ever sees Han characters
            longest_first = sorted(mixed, key=lambda word: (-len(word), word))
            keep.append("(?i)" + "|".join(map(re.escape, longest_first)))
        self.patterns = UserPatterns(settings.mask, keep, self._kept)

    def split(self, text: str) -> list[str]:
        if not self.exact:
            text = COLOUR_CODE.sub("", text)
        if not self.patterns:
            return self.split_by_rules(text)
        tokens = []
        for line in _LINE_END.split(text):
            for index, part in enumerate(self.patterns.carve(line)):
                tokens += part.split() if index % 2 else self.split_by_rules(part)
        return tokens

    def split_by_rules(self, text: str) -> list[str]:
        """For text from which colour codes and the user's patterns are already gone."""
        if self.exact:
            return _SPACE.sub(" ", text).split()
        text = normalize(text)
        if text.isalpha():  # a short cut for most queries, and for Chinese clauses
            han = outline(text).count(HAN)
            if han in (0, len(text)):
                return self._segment(text) if han else [fold(text)]
        from streamw2v.text import rules  # compiling them takes longer than most queries

        shape = rules.shape_of(text)
        tokens = []
        for start, end, name in rules.spans(shape):
            if shape[start] == HAN:
                tokens += self._segment(text[start:end])
            else:
                tokens.append(name or fold(text[start:end]))
        return tokens

    def _kept(self, match: str) -> str:
        return ready_token((match if self.exact else fold(normalize(match))).strip())

    @cached_property
    def _segment(self) -> Callable[[str], list[str]]:
        import rjieba

        if not self._chinese_words:
            return rjieba.cut  # type: ignore[no-any-return]
        segmenter = rjieba.Jieba()
        for word in self._chinese_words:
            segmenter.add_word(word, max(segmenter.suggest_freq(word), 100_000), None)
        return segmenter.cut  # type: ignore[no-any-return]


def ready_token(token: str | int) -> str:
    """A token that the user has already cut, as the model stores it."""
    return _SPACE.sub("_", str(token))


def is_class_token(word: str) -> bool:
    """Whether `word` stands for a class of values, as `<ip>` does."""
    return _CLASS_TOKEN.fullmatch(word) is not None
