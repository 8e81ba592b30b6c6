"""Control characters that hold a token's place while the rest of a line is tokenized.

Every rule reads them as separators and passes them on, and `spell` writes the tokens at the end.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

FILLER = 0x15  # overwrites the rest of a secret, so that no text has to move
MASK_END, MASK, KEPT, ID, SECRET = range(0x16, 0x1B)
MARKERS = bytes(range(MASK_END, SECRET + 1))

_AS_SPACES = bytes.maketrans(bytes([FILLER]) + MARKERS, b" " * (1 + len(MARKERS)))
_SECRET_ON = re.compile(b"[%c%c%c][^\n]*" % (MASK, ID, SECRET))  # to the end of its line


def any_in(data: bytes | bytearray) -> bool:
    return any(marker in data for marker in MARKERS)


def without_markers(data: bytes) -> bytes:
    """In the input these characters only separate tokens, so a space serves as well."""
    return data.translate(_AS_SPACES) if any_in(data) else data


def mask_marker(number: int) -> str:
    """Stands for the user's class token of that number."""
    return chr(MASK) * (number + 1) + chr(MASK_END)


def lines_with_secrets(data: bytes) -> Iterator[int]:
    """Their numbers, from 0. A user's mask counts as a secret."""
    number = at = 0
    for found in _SECRET_ON.finditer(data):
        number, at = number + data.count(b"\n", at, found.start()), found.end()
        yield number


def spell_in_place(data: bytes, mask_tokens: Sequence[str], kept: Sequence[str]) -> bytes:
    """As `spell`, but for people to read, so with no spaces added."""
    return spell(data.replace(bytes([FILLER]), b""), mask_tokens, kept, gap=b"")


def spell(
    data: bytes, mask_tokens: Sequence[str], kept: Sequence[str] = (), gap: bytes = b" "
) -> bytes:
    """`data` with each marker's token in its place. `kept` has one for each KEPT, in order."""
    for marker, name in (SECRET, b"<secret>"), (ID, b"<id>"):
        data = data.replace(bytes([marker]), gap + name + gap)
    if MASK in data:
        for number, token in reversed(list(enumerate(mask_tokens))):  # the longest marker first
            data = data.replace(mask_marker(number).encode(), gap + token.encode() + gap)
    if kept:
        tokens = "\n".join([*kept, ""]).encode(errors="surrogateescape").split(b"\n")
        data = gap.join(chain.from_iterable(zip(data.split(bytes([KEPT])), tokens, strict=True)))
    return data.translate(_AS_SPACES) if FILLER in data else data
