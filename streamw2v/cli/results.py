"""Results, as text on stdout."""

import json
import re
import sys
from collections.abc import Iterable

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_lines(lines: Iterable[str]) -> None:
    """As UTF-8 whatever the locale. Words are untrusted, and must not steer a terminal."""
    text = "\n".join([*lines, ""])
    if sys.stdout.isatty():
        text = CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
    sys.stdout.buffer.write(text.encode(errors="backslashreplace"))


def print_json(value: object) -> None:
    print_lines([json.dumps(value, ensure_ascii=False)])
