"""Shows a run's status on one line, in a terminal or in a notebook."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from streamw2v.status import Status

REDRAW_EVERY, PRINT_EVERY = 0.25, 10.0  # seconds
SUMMARY_AFTER = 1.0  # seconds; a loop of shorter runs leaves nothing in a terminal

Report = Callable[[Status], None]

_last_output = ""  # the id of the notebook output that was last drawn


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


@contextmanager
def showing(wanted: bool | None) -> Iterator[Report]:
    """For a Python program. With None, only where someone is watching and waiting for it."""
    shell = _notebook()
    is_watched = bool(shell) or _is_terminal(sys.stderr)
    if wanted is None:
        wanted = is_watched and threading.current_thread() is threading.main_thread()
    if not wanted:
        yield lambda _: None
        return
    began, last = time.monotonic(), None

    def report(status: Status) -> None:
        nonlocal last
        show(last := status)

    with ExitStack() as stack:
        if shell:
            show = every(REDRAW_EVERY, draw := _cell_output(shell))
        else:
            show = stack.enter_context(live_line()) if is_watched else every(PRINT_EVERY, _print)
        yield report
    if last and shell:
        draw(last)
    elif last and (not is_watched or time.monotonic() - began > SUMMARY_AFTER):
        _print(last)


def every(seconds: float, report: Report) -> Report:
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


@contextmanager
def live_line() -> Iterator[Report]:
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

    # Redirected output is printed above the line, on stderr, so a piped stdout is left alone.
    live = Live(
        console=Console(stderr=True), auto_refresh=False, transient=True,
        redirect_stdout=_is_terminal(sys.stdout),
    )  # fmt: skip
    live.start()
    try:
        yield every(REDRAW_EVERY, report)
    finally:
        live.stop()


def _cell_output(shell: Any) -> Report:
    """All the runs of one cell share a line. It needs no widgets, so every front end shows it."""
    publisher, cell = shell.display_pub, getattr(shell, "parent_header", None) or {}
    name = f"streamw2v-{cell.get('header', {}).get('msg_id', time.time_ns())}"

    def draw(status: Status) -> None:
        global _last_output
        text = html = describe(status)
        if (done := status.fraction_done) is not None:
            text, html = f"{done:.0%} {text}", f'<progress value="{done:.3f}"></progress> {html}'
        data = {"text/plain": text, "text/html": html}
        publisher.publish(data, transient={"display_id": name}, update=name == _last_output)
        _last_output = name

    return draw


def _notebook() -> Any:
    """IPython's shell, if this is a Jupyter kernel."""
    shell = sys.modules["IPython"].get_ipython() if "ipykernel" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _is_terminal(stream: Any) -> bool:
    return hasattr(stream, "isatty") and bool(stream.isatty())


def _print(status: Status) -> None:
    print(describe(status), file=sys.stderr, flush=True)


def _short(number: float) -> str:
    for size, suffix in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{suffix}"
    return f"{number:.0f}"
