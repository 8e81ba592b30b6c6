"""Expected failures. Each message is one sentence that names the cause and the way out."""


class Streamw2vError(Exception):
    """The command prints the message, with no traceback, and exits 1."""


class UsageError(Streamw2vError, ValueError):
    """An option or argument is wrong. The command exits 2."""


class UnknownWordError(Streamw2vError, KeyError):
    """A query names a word that has no vector."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would add quotes
