import subprocess
import sys

import pytest

# The command, with a signal that arrives while a finalizer runs.
PROGRAM = """
import signal, sys, time
from streamw2v.cli import export, main

class Finalized:
    def __del__(self):
        {in_finalizer}

def follow(*_):
    Finalized()
    time.sleep({seconds})
    sys.exit(7)

export.follow = follow
sys.argv[1:] = ["export", "out.txt", "--follow"]
main.run()
"""


def run(tmp_path, **parts):
    command = [sys.executable, "-c", PROGRAM.format(**parts)]
    return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_during_a_finalizer_still_ends_the_command(tmp_path, name):
    done = run(tmp_path, in_finalizer=f"signal.raise_signal(signal.{name})", seconds=30)
    assert (done.returncode, done.stderr) == (0, "")


def test_other_errors_in_a_finalizer_are_reported_as_usual(tmp_path):
    done = run(tmp_path, in_finalizer="1 / 0", seconds=0.2)
    assert done.returncode == 7 and "ZeroDivisionError" in done.stderr
