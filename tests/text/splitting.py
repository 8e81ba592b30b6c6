"""Tokens as the tests compare them: joined by spaces, and the same in training and in queries."""

from streamw2v.settings import Settings
from streamw2v.text.block_tokenizer import BlockTokenizer
from streamw2v.text.tokenizer import Tokenizer


def split(text, **options):
    settings, data = Settings(**options), text.encode(errors="surrogateescape")
    tokens, trainer = Tokenizer(settings).split(text), BlockTokenizer(settings)
    for _ in ("asking the rules", "from the memo"):
        assert _words(trainer.tokens(data, trainer.clean(data))) == tokens
    return " ".join(tokens)


def split_list(tokens, **options):
    ready = BlockTokenizer(Settings(**options)).ready_tokens(" ".join(tokens).encode())
    return " ".join(_words(ready.sound_tokens()))


def _words(data):
    return data.clip(min=ord(" ")).tobytes().decode().split()
