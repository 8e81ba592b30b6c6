"""Shows a run's status: a live line on a terminal, log lines elsewhere, or JSON lines."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict

from streamw2v.status import Status

LOG_EVERY, JSON_EVERY = 10.0, 1.0  # seconds

Report = Callable[[Status], None]
log = logging.getLogger(__name__)


def describe(status: Status) -> str:
    parts = [
        f"{_short(status.tokens_read)} tokens",
        f"{_short(status.tokens_per_second)}/s",
        f"{status.vocabulary_size:,} words",
        status.loss is not None and f"loss {status.loss:.2f}",
        status.learning_rate is not None and f"rate {status.learning_rate:.3g}",
        status.lag is not None and f"lag {status.lag:,}",
        status.records_skipped and f"{status.records_skipped:,} skipped",
        "not saved" if status.checkpoint_age is None else f"saved {status.checkpoint_age:.0f}s ago",
    ]
    return ", ".join(part for part in parts if isinstance(part, str))


def json_line(status: Status) -> None:
    line = json.dumps({"time": round(time.time(), 3), **asdict(status)})
    sys.stderr.write(line + "\n")


@contextmanager
def reporting(as_json: bool, live: bool) -> Iterator[Report]:
    if as_json:
        yield _every(JSON_EVERY, json_line)
    elif live:
        with _live_line() as report:
            yield report
    else:
        yield _every(LOG_EVERY, _log_changes())


def _every(seconds: float, report: Report) -> Report:
    """Also reports each new checkpoint at once."""
    due, version = time.monotonic() + seconds, None

    def throttled(status: Status) -> None:
        nonlocal due, version
        is_new = status.checkpoint_version != version and (status.checkpoint_age or 0) < 1
        version = status.checkpoint_version
        if is_new or time.monotonic() >= due:
            due = time.monotonic() + seconds
            report(status)

    return throttled


def _log_changes() -> Report:
    """An idle run logs nothing."""
    last = None

    def report(status: Status) -> None:
        nonlocal last
        now = (status.tokens_read, status.checkpoint_version, status.lag)
        if now != last or status.tokens_per_second:
            log.info("%s", describe(status))
        last = now

    return report


@contextmanager
def _live_line() -> Iterator[Report]:
    from rich.console import Console, Group
    from rich.constrain import Constrain
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    def report(status: Status) -> None:
        lines = Group(Text(describe(status)))
        if (done := status.fraction_done) is not None:
            bar = Table.grid(padding=(0, 1))
            bar.add_row(ProgressBar(1, done, width=40), f"{done:.0%}")
            lines.renderables.append(bar)
        # Room for the echo of Ctrl-C, which would otherwise wrap and leave a stale line.
        live.update(Constrain(lines, live.console.width - len("^C ")), refresh=True)

    live = Live(console=Console(stderr=True), auto_refresh=False, transient=True)
    live.start()
    try:
        yield _every(0.25, report)
    finally:
        live.stop()


def _short(number: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{suffix}"
    return f"{number:.0f}"
