"""Blocks of records to blocks of tokens."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamw2v.settings import Settings
from streamw2v.sources.base import Block
from streamw2v.text.tokenizer import Tokenizer


class TokenText(NamedTuple):
    """Valid UTF-8 in which bytes up to 0x20 separate tokens, and LF or CR ends a sentence."""

    data: NDArray[np.uint8]
    records: int
    skipped: int


class TokenReader:
    def __init__(self, settings: Settings, format: str = "text", field: str | None = None) -> None:
        self._tokenizer = Tokenizer(settings)
        self._exact = settings.tokenizer == "whitespace"

    def read(self, block: Block) -> TokenText:
        data = block.data if isinstance(block.data, bytes) else b"\n".join(block.data)
        records = data.count(b"\n") if isinstance(block.data, bytes) else len(block.data)
        if not self._exact:
            lines = re.split("[\r\n]", data.decode(errors="replace"))
            data = "\n".join(" ".join(self._tokenizer.split(line)) for line in lines).encode()
        return TokenText(np.frombuffer(data, np.uint8), records, block.skipped)

    def finish(self) -> None:
        """Say what is still to be said at the end of the input."""
