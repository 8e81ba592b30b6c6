"""Guesses at what an input really is. They word a message, and never decode anything."""

import re

_JSON = re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*(?:"[^"\n]*"|\d+)\s*,.*\]\s*(?:\n|$)')
_MSGPACK = re.compile(rb"(?:[\x81-\x8f]|\xde..)[\xa1-\xbf][ -~]", re.DOTALL)  # a map's first key
_COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh.1AY&SY)|(?P<xz>\xfd7zXZ)|(?P<zstd>\(\xb5/\xfd)"
)
_WIDE = {b"\xff\xfe\0\0": "utf-32", b"\xff\xfe": "utf-16", b"\xfe\xff": "utf-16"}


def record_format(data: bytes | list[bytes]) -> str | None:
    """The --format that this supposed plain text seems to need."""
    first = (data if isinstance(data, bytes) else data[0])[: 1 << 16]
    if _JSON.match(first):
        return "jsonl"
    return "msgpack" if _MSGPACK.match(first) else None


def compression(start: bytes) -> str | None:
    match = _COMPRESSED.match(start)
    return match.lastgroup if match else None


def why_not_text(start: bytes) -> tuple[str, str]:
    """The problem and the way out, for garbled input that starts like this."""
    if name := compression(start):
        return f"is {name} data, not text", f"give the file by name, or pipe it through {name} -d"
    for mark, name in _WIDE.items():
        if start.startswith(mark):
            return f"is in {name.upper()}", f"add --encoding {name}"
    if _MSGPACK.match(start):
        return "looks like msgpack", "add --format msgpack"
    return (
        "is binary, or text in another encoding",
        "name the encoding with --encoding, such as gb18030, cp1251 or utf-16-le",
    )
