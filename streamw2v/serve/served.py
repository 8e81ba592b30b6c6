"""What the HTTP service needs of a model, whether it is being trained or was saved."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from streamw2v.query.vectors import Vectors
from streamw2v.status import Status

Answer = TypeVar("Answer")


class Served(Protocol):
    """Any thread may call these. `status` never waits."""

    def query(self, question: Callable[[Vectors], Answer]) -> Answer: ...
    def status(self) -> Status: ...
    def movers(self) -> list[tuple[str, float]]: ...
