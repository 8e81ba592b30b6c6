"""The user's own --mask and --keep patterns."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import compress, count, repeat
from operator import contains
from typing import Protocol

from streamw2v.errors import UsageError
from streamw2v.text.markers import FILLER, KEPT, SECRET, mask_marker

Span = tuple[int, int]

_NAMED = re.compile(r"(\w+)=(.+)", re.DOTALL)
_FLAGS = re.compile(r"(?:\(\?[aiLmsux]+\))*")
# Plain text at a pattern's start, less a last character that may be optional.
_PLAIN_START = re.compile(r"(?:\^|\\b|\(\?<=)?([\w =:/@#-]*)(?![*?{])")
_UNMARKED = re.compile(f"[^{chr(FILLER)}-{chr(SECRET)}]+")
# Two sets of made-up words, with no letter in common and no hex digit. The longest have a sign in
# them, so that \S{16,} takes them for words, while \w{16,} may describe a key.
_ANY_WORDS = [
    [(letters * 2 + "!" + letters * 2)[:size] for size in range(3, 25)]
    for letters in ("zqjxvwk", "yphgmtr")
]


class Finder(Protocol):
    def likely_lines(self, lines: Sequence[str]) -> Iterable[int]:
        """The numbers of at least those lines in which `spans` finds something."""

    def spans(self, line: str, start: int, end: int) -> Iterable[Span]: ...


class Pattern:
    """A regular expression that sees one line at a time."""

    def __init__(self, option: str, source: str, key: str = "") -> None:
        """`key` must stand before a match, and is no part of it."""
        self.regex = _compiled(option, source)
        if key:
            flags = _FLAGS.match(source).end()  # type: ignore[union-attr]
            self.regex = _compiled(option, f"{source[:flags]}{key}(?:{source[flags:]})")
        self._skip = len(key)
        # Looking for plain text is many times faster than running the expression.
        plain = _PLAIN_START.match(self.regex.pattern)
        self.required = plain[1] if plain and (key or "|" not in source) else ""

    def likely_lines(self, lines: Sequence[str]) -> Iterable[int]:
        if len(self.required) > 1:
            return compress(count(), map(contains, lines, repeat(self.required)))
        return compress(count(), map(self.regex.search, lines))

    def spans(self, line: str, start: int, end: int) -> list[Span]:
        skip, matches = self._skip, self.regex.finditer(line, start, end)
        return [(m.start() + skip, m.end()) for m in matches if m.end() > m.start() + skip]


class Mask(Pattern):
    """`[NAME=]REGEX`. If REGEX alone would mask ordinary words, `NAME=` is also text to find."""

    def __init__(self, text: str) -> None:
        named = _NAMED.fullmatch(text)
        name, source = named.groups() if named else ("mask", text)
        self.token = f"<{name.casefold()}>"
        is_key = named and source[0] != "^" and matches_any_word(_compiled("--mask", source))
        self.key = f"{name}=" if is_key else ""
        self._is_anchored = source.startswith(("^", r"\A")) or source.endswith(("$", r"\Z"))
        self._has_space = " " in source or r"\s" in source
        self.reads_lists_apart = self._is_anchored or self._has_space
        super().__init__("--mask", source, self.key)

    def replacer(self, marker: str) -> Callable[[str], str]:
        """A function that puts `marker` in place of each of a line's `spans`."""
        skip = len(self.key)
        return partial(self.regex.sub, lambda m: m[0][:skip] + marker * (len(m[0]) > skip))

    def list_spans(self, line: str) -> list[Span]:
        """In a list, `^` and `$` also hold at each token, and a `_` may once have been a space."""
        found = self.spans(line, 0, len(line))
        if self._has_space and "_" in line:
            found += self.spans(line.replace("_", " "), 0, len(line))
        if self._is_anchored:
            at = 0
            for token in line.split(" "):
                found += [(at + a, at + b) for a, b in self.spans(token, 0, len(token))]
                at += len(token) + 1
        return found


class Masks:
    """Each mask sees the whole line. Matches that overlap go together, as the first of them."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.masks = [Mask(text) for text in texts]
        self.tokens = list(dict.fromkeys(mask.token for mask in self.masks))
        self._markers = [mask_marker(self.tokens.index(mask.token)) for mask in self.masks]

    def __bool__(self) -> bool:
        return bool(self.masks)

    def mark(self, lines: list[str], are_lists: bool = False) -> None:
        """Puts markers in place of the matches."""
        hits = [set(mask.likely_lines(lines)) for mask in self.masks]
        seen: set[int] = set()
        shared: set[int] = set()
        for mask, numbers in zip(self.masks, hits, strict=True):
            if are_lists and mask.reads_lists_apart:
                numbers.update(range(len(lines)))
                shared |= numbers
            shared |= seen & numbers
            seen |= numbers
        for mask, marker, numbers in zip(self.masks, self._markers, hits, strict=True):
            replace = mask.replacer(marker)
            for number in numbers - shared:
                lines[number] = replace(lines[number])
        for number in shared:
            lines[number] = self._marked_by_all(lines[number], are_lists)

    def _marked_by_all(self, line: str, is_list: bool) -> str:
        matches = sorted(
            (start, rank, end)
            for rank, mask in enumerate(self.masks)
            for start, end in (mask.list_spans(line) if is_list else mask.spans(line, 0, len(line)))
        )
        parts: list[str] = []
        position = 0
        for start, rank, end in matches:
            if start >= position:
                parts += line[position:start], self._markers[rank]
            position = max(position, end)
        return "".join(parts) + line[position:]


def mark_kept(
    lines: list[str], finders: Sequence[Finder], spell: Callable[[str], str]
) -> list[str]:
    """Puts a KEPT marker in place of each match, and returns their tokens in order.

    A finder sees only what the markers and the finders before it have left.
    """
    wanted: dict[int, list[Finder]] = {}
    for finder in finders:
        for number in finder.likely_lines(lines):
            wanted.setdefault(number, []).append(finder)
    tokens = []
    for number in sorted(wanted):
        line = lines[number]
        gaps = [match.span() for match in _UNMARKED.finditer(line)]
        found: list[Span] = []
        for finder in wanted[number]:
            gaps = list(_split_gaps(line, gaps, finder, found))
        parts, position = [], 0
        for start, end in sorted(found):
            parts.append(line[position:start])
            tokens.append(spell(line[start:end]))
            position = end
        lines[number] = chr(KEPT).join([*parts, line[position:]])
    return tokens


def _split_gaps(line: str, gaps: list[Span], finder: Finder, found: list[Span]) -> Iterator[Span]:
    """What is left of `gaps`, once the finder's matches have been added to `found`."""
    for start, end in gaps:
        for span in finder.spans(line, start, end):
            found.append(span)
            yield start, span[0]
            start = span[1]
        yield start, end


def matches_any_word(regex: re.Pattern[str]) -> bool:
    """Whether an expression takes whole words just for being words, as `\\S{8,}` does."""
    return all(_matches_one_of(regex, words) for words in _ANY_WORDS)


def _matches_one_of(regex: re.Pattern[str], words: list[str]) -> bool:
    text = "\0 " + " ".join(word + gap for gap in ("", ",", ";", "&") for word in words)
    return any(words[0] in match[0] for match in regex.finditer(text))


def _compiled(option: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{option} {text} is not a regular expression: {error}.") from None
