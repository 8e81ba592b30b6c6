"""Control characters that hold a token's place while the rest of a line is tokenized.

Every rule reads them as separators and passes them on, and `spell` writes the tokens at the end.
"""

from collections.abc import Sequence
from itertools import chain

FILLER = 0x15  # overwrites the rest of a secret, so that no text has to move
MASK_END, MASK, KEPT, ID, SECRET = range(0x16, 0x1B)
MARKERS = bytes(range(MASK_END, SECRET + 1))

_AS_SPACES = bytes.maketrans(bytes([FILLER]) + MARKERS, b" " * (1 + len(MARKERS)))


def any_in(data: bytes | bytearray) -> bool:
    return any(marker in data for marker in MARKERS)


def without_markers(data: bytes) -> bytes:
    """In the input these characters only separate tokens, so a space serves as well."""
    return data.translate(_AS_SPACES) if any_in(data) else data


def mask_marker(number: int) -> str:
    """Stands for the user's class token of that number."""
    return chr(MASK) * (number + 1) + chr(MASK_END)


def spell(data: bytes, mask_tokens: Sequence[str], kept: Sequence[str] = ()) -> bytes:
    """`data` with each marker's token in its place. `kept` has one for each KEPT, in order."""
    data = data.replace(bytes([SECRET]), b" <secret> ").replace(bytes([ID]), b" <id> ")
    if MASK in data:
        for number, token in reversed(list(enumerate(mask_tokens))):  # the longest marker first
            data = data.replace(mask_marker(number).encode(), f" {token} ".encode())
    if kept:
        tokens = "\n".join([*kept, ""]).encode(errors="surrogateescape").split(b"\n")
        data = b" ".join(chain.from_iterable(zip(data.split(bytes([KEPT])), tokens, strict=True)))
    return data.translate(_AS_SPACES) if FILLER in data else data
