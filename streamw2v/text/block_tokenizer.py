"""The tokenizer for whole blocks of bytes, as training reads them."""

import re

from streamw2v.arrays import Array
from streamw2v.settings import Settings
from streamw2v.text.characters import COLOUR_CODE
from streamw2v.text.cleaning import Cleaned, clean_spaces
from streamw2v.text.tokenizer import Tokenizer

_COLOUR_CODE = re.compile(COLOUR_CODE.pattern.encode())


class BlockTokenizer:
    """Gives what `Tokenizer.split` gives for each line. Threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self._tokenizer = Tokenizer(settings)
        self.exact = self._tokenizer.exact
        self._words, self._clean = None, clean_spaces
        if not self.exact:
            from streamw2v.text.fast_words import FastWords, clean_characters

            self._words, self._clean = FastWords(self._tokenizer), clean_characters

    def clean(self, data: bytes) -> Cleaned:
        """The first pass over raw text, which also counts its lines and finds damage."""
        return self._clean(self._without_colours(data))

    def tokens(self, data: bytes, text: Cleaned) -> Array:
        """Tokens between spaces, a line for each line of `data`. `text` is `clean(data)`."""
        if self._tokenizer.patterns:
            return self._tokens_with_patterns(data)
        return self._words(text) if self._words else text.sound_tokens()

    def ready_tokens(self, lines: bytes) -> Cleaned:
        """For lines of tokens that the user has already cut."""
        return clean_spaces(lines)

    def _without_colours(self, data: bytes) -> bytes:
        return _COLOUR_CODE.sub(b"", data) if self._words and b"\x1b" in data else data

    def _tokens_with_patterns(self, data: bytes) -> Array:
        """The text between matches goes through the tokenizer as lines of its own."""
        parts: list[str] = []  # text, and then a match's token or a line end, in turn
        for line in self._without_colours(data).splitlines():
            parts += self._tokenizer.patterns.carve(line.decode(errors="surrogateescape"))
            parts.append("\n")
        if self._words:
            between = "\n".join(parts[::2]).encode(errors="surrogatepass")
            tokens = self._words(self._clean(between)).tobytes().decode()
            parts[::2] = tokens.split("\n") if parts else []
        return clean_spaces(" ".join(parts).encode(errors="surrogatepass")).sound_tokens()
