import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest
from rich.text import Text

from streamw2v import Word2Vec

PROGRAM = """
import time
from streamw2v import Word2Vec

def sentences(count):
    for _ in range(count):
        yield "a b c"
        time.sleep(0.1)

model = Word2Vec(sentences(11), replay=0, callback=lambda _: print(end="."))
model.train(["a b"])
"""


def test_a_terminal_gets_a_live_line_and_stdout_stays_the_programs():
    ours, theirs = pty.openpty()
    command, env = [sys.executable, "-c", PROGRAM], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # the terminal's other end is closed
            while chunk := os.read(ours, 4096):
                shown += chunk
        assert set(process.stdout.read()) == {ord(".")}
    os.close(ours)
    assert process.returncode == 0
    assert shown.count(b" tokens, ") >= 2
    assert "33 tokens" in Text.from_ansi(shown.decode().replace("\r", "")).plain


def test_a_pipe_gets_nothing_unless_it_is_asked_for(capfd):
    model = Word2Vec(["a b"] * 9, replay=0)
    assert capfd.readouterr() == ("", "")
    model.train(["a b"], progress=True)
    assert capfd.readouterr().err.startswith("20 tokens, ")


def test_a_notebooks_cell_gets_one_line_that_is_updated():
    manager = pytest.importorskip("jupyter_client.manager")
    kernel, client = manager.start_new_kernel(kernel_name="python3")
    try:
        messages = []
        reply = client.execute_interactive(PROGRAM, output_hook=messages.append, timeout=200)
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"
    first, *updates = (m for m in messages if "display" in m["msg_type"])
    assert first["msg_type"] == "display_data"
    assert {m["msg_type"] for m in updates} == {"update_display_data"}
    assert all(m["content"]["transient"] == first["content"]["transient"] for m in updates)
    assert updates[-1]["content"]["data"]["text/plain"].startswith("100% 35 tokens, ")
    assert not any(m["content"].get("name") == "stderr" for m in messages)
