from rich.text import Text

from streamw2v.cli.progress import reporting
from streamw2v.status import Status


def test_live_line_fits_an_80_column_terminal_with_room_for_ctrl_c(monkeypatch, capsys):
    for name, value in {"COLUMNS": "80", "TERM": "xterm", "TTY_COMPATIBLE": "1"}.items():
        monkeypatch.setenv(name, value)
    status = Status(
        tokens_read=4_200_000, records_read=1, records_skipped=0, vocabulary_size=34_362,
        tokens_per_second=1.1e6, loss=2.25, learning_rate=0.025, checkpoint_version=1,
        checkpoint_age=0.0, fraction_done=0.21,
    )  # fmt: skip
    with reporting(as_json=False, live=True) as report:
        report(status)
        lines = Text.from_ansi(capsys.readouterr().err).plain.splitlines()
    assert lines[0] == "4.2M tokens, 1.1M/s, 34,362 words, loss 2.25, rate 0.025, saved 0s ago"
    assert lines[1].endswith("21%") and len(lines[1]) < 78
