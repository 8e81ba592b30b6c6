"""What the HTTP service needs of a model, whether it is being trained or was saved."""

from collections.abc import Callable
from typing import Protocol

from streamw2v.query.vectors import Vectors
from streamw2v.status import Status


class Served(Protocol):
    """Any thread may call these. `status` never waits."""

    def query[Answer](self, question: Callable[[Vectors], Answer]) -> Answer: ...
    def status(self) -> Status: ...
    def movers(self) -> list[tuple[str, float]]: ...
