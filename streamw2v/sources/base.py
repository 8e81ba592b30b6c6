"""What every source gives the trainer."""

from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from typing import Any

# Where each file or partition stands, by a key that the source chooses. Saved with the weights.
Positions = Mapping[str, Any]

FORMATS = ("text", "jsonl", "msgpack")
SILENCE = 0.1  # seconds with no input after which a short block is given out


@dataclass(frozen=True)
class Block:
    """About one batch of input.

    `data` is either UTF-8 lines in one piece, or separate records (Kafka values, msgpack objects).
    Bytes that the user's codec could not decode arrive as bytes that are not valid UTF-8.
    """

    data: bytes | list[bytes]
    origin: str = "input"  # for messages: "stdin", a path, a topic and partition
    first_record: int = 1  # for messages: the line number or offset at which `data` starts
    positions: Positions = field(default_factory=dict)  # those that change once this is trained
    unfinished: bool = False  # the last line of plain text goes on in the next block
    skipped: int = 0  # records that the source itself had to drop
    topic: str | None = None  # from Kafka
    tokenized: bool = False  # each record is tokens that the user has cut, joined by spaces

    def decoded(self) -> "Block":
        """The block with its `data` ready.

        Only one thread at a time reads a source, so a source leaves costly unpacking to a
        subclass that overrides this, which any thread may run.
        """
        return self


class Source:
    """A stream of blocks. One thread at a time advances `blocks`; any may call the rest."""

    stopping = False

    def start(self, positions: Positions) -> Positions:
        """Get ready to go on from `positions`, or fail before anything is trained.

        Returns the positions that must be saved before any block is read.
        """
        return {}

    def blocks(self, size: int) -> Generator[Block | None, None, None]:
        """Blocks of about `size` bytes, and None after each tenth of a second with nothing."""
        raise NotImplementedError

    def stop(self) -> None:
        """End `blocks` once all that was already read is given out. Safe in a signal handler."""
        self.stopping = True

    def saved(self, positions: Positions) -> None:
        """A checkpoint with these positions is now durable."""

    def close(self) -> None:
        """Release what `start` opened. Comes after the last `saved`."""

    def lag(self) -> int | None:
        """Records waiting to be read, where that is known."""
        return None

    def fraction_done(self) -> float | None:
        return None
