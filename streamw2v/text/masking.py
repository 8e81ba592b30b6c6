"""What happens to text before it is split into words: masks, secrets, escapes and keeps.

Each leaves a marker in the text; see `markers`. Training and queries share this code, and differ
only in whether its kernels are compiled.
"""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import compress, count, pairwise
from operator import ne
from typing import Any, NamedTuple, cast

import numpy as np

from streamw2v.native.kernel import interpreted
from streamw2v.settings import Settings
from streamw2v.text import markers
from streamw2v.text.characters import COLOUR_CODE, fold, normalize, ready_token
from streamw2v.text.escapes import unescape
from streamw2v.text.layout import TEXT_PADDING
from streamw2v.text.mixed_words import MixedWords, find_junction_lines
from streamw2v.text.patterns import Finder, Masks, Pattern, mark_kept
from streamw2v.text.secret_forms import mask_by_form, mask_by_form_in_python
from streamw2v.text.secret_keys import mask_by_key, mask_by_key_in_python
from streamw2v.text.secret_words import (
    ACCOUNT,
    CURL,
    ID_LABEL,
    PASSWORD,
    PIN,
    Kinds,
    SecretWords,
    secret_words,
)

MOST_DECODINGS = 3  # as of a URL in a JSON string in a JSON string

_PADDING = b"\n" * TEXT_PADDING
_COLOUR_CODE = re.compile(COLOUR_CODE.pattern.encode())
_SURROGATE = re.compile("[\ud800-\udfff]")


class Marked(NamedTuple):
    text: memoryview
    kept: list[str]  # the token of each KEPT marker
    has_markers: bool


def _marked(text: bytearray, kept: list[str]) -> Marked:
    return Marked(_unpadded(text), kept, markers.any_in(text))


class Masking:
    """Threads may share one.

    Its steps pass on a `bytearray` with newlines around the text, which kernels change in place.
    """

    def __init__(self, settings: Settings, mixed_words: MixedWords, compiled: bool) -> None:
        self._exact, self._compiled = settings.tokenizer == "whitespace", compiled
        self.masks = Masks(settings.mask)
        self._keeps: list[Finder] = [Pattern("--keep", source) for source in settings.keep]
        self._has_patterns = settings.has_patterns
        self._mixed_words = mixed_words

    def mark(self, data: bytes, last_kind: int = ID_LABEL) -> Marked:
        """For raw text. The lines stay the same in number and order."""
        if self._exact:
            text, kept = self._with_keeps(self._with_masks(self._padded(data)), self._keeps)
            return _marked(text, kept)
        # A keep may save a number or an id from being masked, but never a password.
        kinds = Kinds(PASSWORD, PIN if self._keeps else last_kind)
        text = self._with_masks(self._padded(_without_colours(data)))
        self._mask_by_key(text, kinds)
        # Masks come before each decoding too, since an escaped space is still part of a secret.
        for _ in range(MOST_DECODINGS):
            if not (decoded := self._decoded(text)):
                break
            text = self._with_masks(decoded, earlier=text)
            self._mask_by_key(text, kinds)
        if self._keeps:
            text, kept = self._with_keeps(text, [*self._keeps, self._mixed_words])
            self._mask_by_key(text, Kinds(ACCOUNT, last_kind))
        else:
            text, kept = self._with_mixed_words(text)
        if self._compiled:
            self._run(mask_by_form, text, self._words)
        else:
            mask_by_form_in_python(text, self._words)
        return _marked(text, kept)

    def mark_lists(self, lines: bytes) -> bytes:
        """For lines of ready tokens, which may be any ids, so that no form counts as a secret."""
        text = self._with_masks(self._padded(lines), are_lists=True)
        if not self._exact:
            self._mask_by_key(text, Kinds(PASSWORD, CURL))
        return bytes(_unpadded(text))

    def without_secrets(self, data: bytes) -> bytes:
        """Lines that end in LF, for showing. Only those with a secret or a mask are changed."""
        marked = self.mark(data, last_kind=ACCOUNT)  # a short id after `request` is no secret
        if not marked.has_markers:
            return data
        text = bytes(marked.text)
        shown = markers.spell_in_place(text, self.masks.tokens, marked.kept).split(b"\n")
        lines = data.split(b"\n")
        for number in markers.lines_with_secrets(text):
            lines[number] = shown[number]
        return b"\n".join(lines)

    def spell(self, data: bytes, kept: list[str]) -> bytes:
        return markers.spell(data, self.masks.tokens, kept)

    def _padded(self, data: bytes) -> bytearray:
        if self._has_patterns and b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return bytearray().join((_PADDING, markers.without_markers(data), _PADDING))

    def _mask_by_key(self, text: bytearray, kinds: Kinds) -> None:
        if self._compiled:
            self._run(mask_by_key, text, self._words, kinds)
        else:
            mask_by_key_in_python(text, self._words, kinds)

    def _decoded(self, text: bytearray) -> bytearray | None:
        """None if there is no escape."""
        if b"%" not in text and b"\\" not in text:
            return None
        out = bytearray(text)
        end = self._run(unescape, text, self._array(out))
        if end == len(text) - TEXT_PADDING:
            return None
        out[end:] = _PADDING
        return bytearray(_without_colours(bytes(out))) if b"\x1b" in out else out

    def _with_masks(
        self, text: bytearray, earlier: bytearray | None = None, are_lists: bool = False
    ) -> bytearray:
        """Lines that are as they were `earlier` have been masked already."""
        if not self.masks:
            return text
        lines = _lines(text)
        if not earlier:
            self.masks.mark(lines, are_lists)
            return _joined(lines)
        changed = list(compress(count(), map(ne, _lines(earlier), lines)))
        marked = [lines[number] for number in changed]
        self.masks.mark(marked)
        for number, line in zip(changed, marked, strict=True):
            lines[number] = line
        return _joined(lines)

    def _with_keeps(self, text: bytearray, finders: list[Finder]) -> tuple[bytearray, list[str]]:
        lines = _lines(text) if finders else []
        kept = mark_kept(lines, finders, self._kept_token)
        return _joined(lines) if kept else text, kept

    def _with_mixed_words(self, text: bytearray) -> tuple[bytearray, list[str]]:
        """As `_with_keeps`, but most lines of most text need not be decoded for it."""
        if text.isascii():
            return text, []
        if not self._compiled:
            return self._with_keeps(text, [self._mixed_words])
        found = np.empty(len(text), np.int64)
        partners = self._mixed_words.partners
        edges = found[: self._run(find_junction_lines, text, partners, found)].tolist()
        lines = [
            text[start:end].decode(errors="surrogateescape")
            for start, end in zip(edges[::2], edges[1::2], strict=True)
        ]
        if not (kept := mark_kept(lines, [self._mixed_words], self._kept_token)):
            return text, []
        parts = [text[start:end] for start, end in pairwise([0, *edges, len(text)])]
        parts[1::2] = [_joined([line]) for line in lines]
        return bytearray().join(parts), kept

    def _kept_token(self, match: str) -> str:
        if match.isascii() and match.isprintable() and " " not in match:
            return match if self._exact else match.lower()
        if _SURROGATE.search(match):  # bytes that were not UTF-8
            return ""
        return ready_token((match if self._exact else fold(normalize(match))).strip())

    def _run(self, kernel: Callable[..., Any], text: bytearray, *arguments: Any) -> int:
        function = kernel if self._compiled else interpreted(kernel)
        return int(
            function(self._array(text), TEXT_PADDING, len(text) - TEXT_PADDING, *arguments) or 0
        )

    def _array(self, text: bytearray) -> Any:
        return np.frombuffer(text, np.uint8) if self._compiled else text

    @cached_property
    def _words(self) -> SecretWords:
        """In Python, a memoryview gives plain ints where an array gives slow scalars."""
        words = secret_words()
        return words if self._compiled else SecretWords(*(cast(Any, t.data) for t in words))


def _unpadded(text: bytearray) -> memoryview:
    return memoryview(text)[TEXT_PADDING:-TEXT_PADDING]


def _without_colours(data: bytes) -> bytes:
    return _COLOUR_CODE.sub(b"", data) if b"\x1b" in data else data


def _lines(text: bytearray) -> list[str]:
    return text.decode(errors="surrogateescape").split("\n")


def _joined(lines: list[str]) -> bytearray:
    return bytearray("\n".join(lines), "utf-8", "surrogateescape")
