"""The counters that a checkpoint keeps, and that programs may read."""

from dataclasses import dataclass


@dataclass
class Progress:
    tokens_read: int = 0
    records_read: int = 0
    records_skipped: int = 0
    tokens_kept: int = 0  # those read, less repeats: the clock of ageing and averaging
    tokens_trained: int = 0  # with replay and later epochs, before subsampling
    loss: float | None = None
    learning_rate: float | None = None
    tokens_per_second: float = 0.0
    pretrained: bool = False
    open_sessions: int = 0
