"""Prints results on stdout."""

import json
import re
import sys
from collections.abc import Iterable

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

as_json = json.JSONEncoder(ensure_ascii=False).encode  # `json.dumps` would make one for each call


def print_lines(lines: Iterable[str]) -> None:
    """Writes UTF-8 in any locale. On a terminal, control characters in words are escaped."""
    text = "\n".join([*lines, ""])
    if sys.stdout.isatty():
        text = CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def print_json(value: object) -> None:
    print_lines([as_json(value)])
