"""Reads the words that must get no synonyms, from stop lists in the usual forms."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress

from streamw2v.sources.small_file import read_lines

# `c#` and `cat|dog` hold no comment.
COMMENT = re.compile(r"^\s*(?:#|//)|\s(?:#|//)(?:\s|$)|(?<!\S)\||\|(?!\S)")
SNOWBALL_COMMENT = re.compile(r"(?<!\S)\|\s+\w")
SEPARATOR = re.compile(r"[,;|\t，；、]|=>")


def read_deny_list(path: str | os.PathLike[str], encoding: str = "utf-8") -> list[str]:
    """The words and phrases of a plain list, a Solr or Snowball stop list, a table, or JSON."""
    lines = read_lines(path, encoding)
    with suppress(ValueError, RecursionError):
        return list(_strings(json.loads("\n".join(lines))))
    entries = [
        entry.strip()
        for line in lines
        for entry in SEPARATOR.split(COMMENT.split(line, maxsplit=1)[0])
    ]
    if any(map(SNOWBALL_COMMENT.search, lines)):  # that format has no phrases
        return " ".join(entries).split()
    return list(filter(None, entries))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
