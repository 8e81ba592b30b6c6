"""The user's own --mask and --keep patterns, which come before every other rule."""

import re
from collections.abc import Callable, Iterable

from streamw2v.errors import UsageError

_NAMED = re.compile(r"(\w+)=(.+)", re.DOTALL)
_ORDINARY_WORDS = ("the", "connection", "of")


class UserPatterns:
    def __init__(self, mask: Iterable[str], keep: Iterable[str], spell: Callable[[str], str]):
        """`spell` turns a kept match into its token. A mask wins over a keep."""
        self._rules: list[tuple[re.Pattern[str], str | None]] = [_mask(text) for text in mask]
        self._rules += [(_compiled("--keep", text), None) for text in keep]
        self._spell = spell

    def __bool__(self) -> bool:
        return bool(self._rules)

    def carve(self, line: str) -> list[str]:
        """Text, token, text, token, ..., text."""
        found: list[tuple[int, int, str]] = []
        for pattern, name in self._rules:
            if not pattern.search(line):
                continue
            edges = [0, *(edge for start, end, _ in found for edge in (start, end)), len(line)]
            found += [
                (*match.span(), name or self._spell(match[0]))
                for start, end in zip(edges[::2], edges[1::2], strict=True)
                for match in pattern.finditer(line, start, end)
                if match[0]
            ]
            found.sort()
        parts: list[str] = []
        position = 0
        for start, end, token in found:
            parts += line[position:start], token
            position = end
        return [*parts, line[position:]]


def _mask(text: str) -> tuple[re.Pattern[str], str]:
    named = _NAMED.fullmatch(text)
    if not named:
        return _compiled("--mask", text), "<mask>"
    name, pattern = named[1], _compiled("--mask", named[2])
    if all(pattern.fullmatch(word) for word in _ORDINARY_WORDS):
        raise UsageError(
            f"--mask {text} would turn every word into <{name}>, because {name}= names the "
            f"class; to match {name}= in the text, write {name}={text}."
        )
    return pattern, f"<{name.casefold()}>"


def _compiled(option: str, text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise UsageError(f"{option} {text} is not a regular expression: {error}.") from None
