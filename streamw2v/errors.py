"""Expected failures. Each message is one sentence that names the cause and the way out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class Streamw2vError(Exception):
    """The command prints the message, with no traceback, and exits 1."""


class UsageError(Streamw2vError, ValueError):
    """An option or argument is wrong. The command exits 2."""


class UnknownWordError(Streamw2vError, KeyError):
    """A query names a word that has no vector."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would add quotes


@contextmanager
def flags_explained() -> Iterator[None]:
    """For Python's calls, whose messages name the command's options."""
    try:
        yield
    except Streamw2vError as error:
        if found := re.search(r"(?<!\S)--([a-z][a-z-]*)", str(error)):
            names = {"from": "start_at", "model": "save_to"}
            keyword = names.get(found[1], found[1].replace("-", "_"))
            error.add_note(f"In Python an option is a keyword, so {found[0]} is {keyword}=.")
        raise
