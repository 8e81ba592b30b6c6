"""Text to tokens without compiled code, for queries. Training gives the same tokens."""

import re
from functools import cached_property
from typing import TYPE_CHECKING

from streamw2v.settings import Settings
from streamw2v.text.characters import SPACE, UNSPACED, fold, normalize, outline, ready_token
from streamw2v.text.markers import MARKERS

if TYPE_CHECKING:
    from streamw2v.text.masking import Masking
    from streamw2v.text.segmenter import Segmenter

__all__ = ["Tokenizer", "is_class_token", "ready_token"]

_CLASS_TOKEN = re.compile(r"<\w+>")
# Text in which no rule finds anything: without a digit or a sign, only a long word is masked.
_PLAIN_WORDS = re.compile(r"(?:[A-Z]?[a-z]{0,18} )*+[A-Z]?[a-z]{0,18}")
_MARKERS = re.compile(f"([{MARKERS.decode()}]+)")


class Tokenizer:
    """
    >>> Tokenizer(Settings()).split("Jun 14 15:16:01 sshd[24200]: Wi-Fi lost at 10.0.0.7")
    ['<time>', 'sshd', '<pid>', 'wi-fi', 'lost', 'at', '<ip>']
    """

    def __init__(self, settings: Settings) -> None:
        self.exact = settings.tokenizer == "whitespace"
        self._settings = settings
        self._has_patterns = settings.has_patterns
        if self._has_patterns:
            _ = self._masking  # refuses a wrong pattern at once

    @cached_property
    def segmenter(self) -> "Segmenter":
        from streamw2v.text.segmenter import Segmenter

        return Segmenter(self._settings.user_dict)

    @cached_property
    def _masking(self) -> "Masking":
        from streamw2v.text.masking import Masking  # most queries are one word, and never need it

        return Masking(self._settings, self.segmenter.mixed_words, compiled=False)

    def split(self, text: str) -> list[str]:
        if not self._has_patterns:
            if self.exact:
                return _split_at_spaces(text)
            if _PLAIN_WORDS.fullmatch(text):
                return text.lower().split()
        marked, kept, _ = self._masking.mark(text.encode(errors="surrogatepass"))
        data = bytes(marked)
        if not self.exact:
            parts = _MARKERS.split(data.decode(errors="surrogateescape"))
            parts[::2] = [" ".join(self.split_by_rules(part)) for part in parts[::2]]
            data = " ".join(parts).encode()
        return _split_at_spaces(self._masking.spell(data, kept).decode(errors="surrogateescape"))

    def split_by_rules(self, text: str) -> list[str]:
        """The last step of `words`, for text that has been through `Masking`."""
        text = normalize(text)
        if text.isalpha():  # a short cut for most queries, and for Chinese clauses
            unspaced = outline(text).count(UNSPACED)
            if unspaced in (0, len(text)):
                return self.segmenter.split(text) if unspaced else [fold(text)]
        from streamw2v.text import rules  # compiling them takes longer than most queries

        shape = rules.shape_of(text)
        tokens = []
        for start, end, name in rules.spans(shape):
            if shape[start] == UNSPACED:
                tokens += self.segmenter.split(text[start:end])
            else:
                tokens.append(name or fold(text[start:end]))
        return tokens


def is_class_token(word: str) -> bool:
    """Whether `word` stands for a class of values, as `<ip>` does."""
    return _CLASS_TOKEN.fullmatch(word) is not None


def _split_at_spaces(text: str) -> list[str]:
    return SPACE.sub(" ", text).split()
