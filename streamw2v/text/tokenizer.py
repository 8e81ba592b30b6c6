"""Text to tokens, in plain Python. Queries and training both go by this."""

import re
import unicodedata

from streamw2v.settings import Settings

_SEPARATOR = re.compile(r"[\s\x00-\x20]")
_CLASS_TOKEN = re.compile(r"<\w+>")


class Tokenizer:
    def __init__(self, settings: Settings) -> None:
        self._exact = settings.tokenizer == "whitespace"

    def split(self, text: str) -> list[str]:
        if self._exact:
            return _SEPARATOR.sub(" ", text).split()
        return re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold())


def ready_token(token: str | int) -> str:
    """A token that the user has already cut, as the model stores it."""
    return _SEPARATOR.sub("_", str(token))


def is_class_token(word: str) -> bool:
    """Whether `word` stands for a class of values, as `<ip>` does."""
    return _CLASS_TOKEN.fullmatch(word) is not None
