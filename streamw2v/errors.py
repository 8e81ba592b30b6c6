"""Expected failures. Each message is one sentence that names the cause and the way out."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


class Streamw2vError(Exception):
    """The command prints the message, with no traceback, and exits 1."""


class UsageError(Streamw2vError, ValueError):
    """An option or argument is wrong. The command exits 2."""


class UnknownWordError(Streamw2vError, KeyError):
    """A query names a word that has no vector.

    The message may be a function, which is called if it is ever read: a hint at the word meant
    takes a millisecond, and programs catch a KeyError for every unknown token of a corpus.
    """

    def __init__(self, message: str | Callable[[], str]) -> None:
        super().__init__()
        self._message = message

    def __str__(self) -> str:
        if callable(self._message):
            self._message = self._message()
        return self._message

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self)!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args

    @property
    def args(self) -> tuple[str]:  # type: ignore[override]
        return (str(self),)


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
