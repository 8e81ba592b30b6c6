"""Divides an input among workers, and refuses what cannot be divided."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from streamw2v.engine.inputs import Input
from streamw2v.errors import UsageError
from streamw2v.settings import Settings
from streamw2v.sources import files, rotation
from streamw2v.sources.base import Positions, Source
from streamw2v.sources.kafka.offsets import saved_positions
from streamw2v.sources.share import Share

log = logging.getLogger(__name__)


class Shard(NamedTuple):
    """What one worker reads."""

    input: Input
    share: Share

    def open_sources(self, epochs: int) -> list[Source]:
        sources = self.input.open_sources(epochs)
        sources[0].share = self.share
        return sources

    def remaining(self) -> "Shard | None":
        """Without the files that have been deleted since the run began."""
        if self.input.kafka or self.input.follow:
            return self
        present = [path for path in self.input.files if Path(path).exists()]
        for path in set(self.input.files).difference(present):
            log.warning("%s was deleted, perhaps before it was read to its end.", path)
        return self._replace(input=replace(self.input, files=present)) if present else None


def check_input(input: Input) -> None:
    if input.kafka is None and not replace(input, follow=False).can_repeat:
        raise UsageError(
            "Workers cannot share stdin or a pipe; name files that they can all reach, "
            "use --kafka, or leave out --ray."
        )


def check_settings(settings: Settings) -> None:
    if settings.uses_tree:
        raise UsageError(
            f"Workers cannot share the tree of hierarchical softmax (--loss {settings.loss}); "
            "start a model with --loss ns or nce, or leave out --ray."
        )


def divide(
    input: Input, started: Source, positions: Positions, settings: Settings, workers: int,
    epochs: int,
) -> list[Shard]:  # fmt: skip
    """`positions` include those that `started` gave, so every partition has one."""
    # Workers have other working directories. The driver has applied --from, and commits offsets.
    input = replace(
        input, files=[*map(_absolute, input.files)], group=None, start_at=None,
        model=input.model and _absolute(input.model),
        kafka_config=input.kafka_config and _absolute(input.kafka_config),
    )  # fmt: skip
    if workers > 1 and not input.kafka and (reason := _why_one_reader(input, settings)):
        log.warning("One worker reads all the files, since %s.", reason)
        workers = 1
    if isinstance(started, files.FileSource):
        lists = _file_lists(started.inputs, workers, epochs)
        if len(lists) < workers:
            log.warning(
                "Only %d of the %d workers are used: each file is read by one, so divide the "
                "input among more files.", len(lists), workers,
            )  # fmt: skip
        inputs = [replace(input, files=paths) for paths in lists]
        return [Shard(own, Share(n, len(lists))) for n, own in enumerate(inputs)]
    first_readers = _first_readers(input, positions, workers) if input.kafka else {}
    if settings.session_key:  # a key has the same partition number in topics of one size
        first_readers = {}
    return [Shard(input, Share(n, workers, first_readers)) for n in range(workers)]


def _why_one_reader(input: Input, settings: Settings) -> str | None:
    if settings.session_key:
        return "a session may go on in another file"
    if input.follow and input.record_format().name not in ("text", "jsonl"):
        return f"their first lines do not tell followed {input.format} files apart"
    return None


def _absolute(path: str) -> str:
    return os.fspath(Path(path).absolute())


def _first_readers(input: Input, positions: Positions, workers: int) -> dict[str, int]:
    """Each topic's partitions are dealt out from where those of the one before ended."""
    topics = [topic.strip() for names in input.topic for topic in names.split(",")]
    sizes = Counter(topic for topic, _ in saved_positions(positions, topics))
    if sizes.total() < workers:
        log.warning(
            "There are %d partitions for %d workers; the rest wait until partitions are added.",
            sizes.total(), workers,
        )  # fmt: skip
    return dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))


def _file_lists(inputs: Sequence[files.Input], workers: int, epochs: int) -> list[list[str]]:
    """About as many bytes in each, in the order given.

    A log stays with its rotated generations, since content moves between them. Where there is
    no live file, as with `part.1` and `part.2`, only those that start alike could be confused.
    """
    paths = {os.path.normpath(item.path) for item in inputs}
    groups, sizes = defaultdict(list), Counter[str]()
    for place, item in enumerate(inputs):
        live = rotation.live_path(item.path)
        is_generation = rotation.is_rotated(item.path) and live not in paths
        group = f"{live} {item.opening}" if is_generation else live
        groups[group].append(place)
        sizes[group] += (item.size or 0) * (epochs - item.is_trained)
    places: list[list[int]] = [[] for _ in range(max(1, min(workers, len(+sizes))))]
    loads = [0] * len(places)
    for group, size in sizes.most_common():
        lightest = loads.index(min(loads))
        places[lightest] += groups[group]
        loads[lightest] += size
    return [[_absolute(inputs[place].path) for place in sorted(own)] for own in places]
