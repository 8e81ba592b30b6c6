"""The tokenizer for whole blocks of bytes, as training reads them."""

import logging
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from streamw2v.arrays import Array
from streamw2v.settings import Settings
from streamw2v.text.cleaning import Cleaned, clean_spaces
from streamw2v.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    from streamw2v.text.masking import Masking

log = logging.getLogger(__name__)


class BlockTokenizer:
    """Gives what `Tokenizer.split` gives for each line. Threads may share one."""

    def __init__(self, settings: Settings) -> None:
        tokenizer = Tokenizer(settings)
        self._settings, self._tokenizer = settings, tokenizer
        self.exact = tokenizer.exact
        self._words, self._clean = None, clean_spaces
        if not self.exact:
            from streamw2v.text.fast_words import FastWords, clean_characters

            self._words, self._clean = FastWords(tokenizer), clean_characters
        masks = self.masking.masks.masks if settings.mask or not self.exact else []
        for text, mask in zip(settings.mask, masks, strict=True):
            if mask.key:
                log.info(
                    "--mask %s masks what follows %s in the text; to mask every match of %s, "
                    "which ordinary words are too, leave out %s.",
                    text, mask.key, text.removeprefix(mask.key), mask.key,
                )  # fmt: skip

    @cached_property
    def masking(self) -> "Masking":
        from streamw2v.text.masking import Masking  # exact tokens seldom need it

        return Masking(self._settings, self._tokenizer.segmenter.mixed_words, compiled=True)

    def clean(self, data: bytes) -> Cleaned:
        """The first pass over raw text: masks it, counts its lines and finds damage."""
        if self.exact:
            return self._clean(data)
        marked = self.masking.mark(data)
        return self._clean(marked.text)._replace(kept=marked.kept if marked.has_markers else None)

    def tokens(self, data: bytes, text: Cleaned) -> Array:
        """Tokens between spaces, a line for each line of `data`. `text` is `clean(data)`."""
        if self._words:
            tokens = self._words(text)
            if text.kept is None:
                return tokens
            return np.frombuffer(self.masking.spell(tokens.tobytes(), text.kept), np.uint8)
        if not self._settings.has_patterns:
            return text.sound_tokens()
        marked, kept, _ = self.masking.mark(data)
        return clean_spaces(self.masking.spell(bytes(marked), kept)).sound_tokens()

    def ready_tokens(self, lines: bytes) -> Cleaned:
        """For lines of tokens that the user has already cut."""
        if self.exact and not self._settings.mask:
            return clean_spaces(lines)
        return clean_spaces(self.masking.spell(self.masking.mark_lists(lines), []))
