"""Shows a run's status: a live line on a terminal, log lines elsewhere, or JSON lines."""

import json
import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from streamw2v.progress import Report, describe, every, live_line
from streamw2v.status import Status

LOG_EVERY, JSON_EVERY = 10.0, 1.0  # seconds

log = logging.getLogger(__name__)


def json_line(status: Status) -> None:
    line = json.dumps({"time": round(time.time(), 3), **asdict(status)})
    sys.stderr.write(line + "\n")


@contextmanager
def reporting(as_json: bool, live: bool) -> Iterator[Report]:
    if as_json:
        yield every(JSON_EVERY, json_line)
    elif live:
        with live_line() as report:
            yield report
    else:
        yield every(LOG_EVERY, _log_changes())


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
