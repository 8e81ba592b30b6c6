"""Commands that keep running while a test or a benchmark looks on."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from rigs import COMMAND


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@contextmanager
def running(*args, env=None):
    """The command's process, with `.log()` for its stderr. It must end cleanly on SIGTERM."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(
            [*COMMAND, *map(str, args)],
            stdin=subprocess.PIPE,
            stderr=log,
            env=os.environ | {"STREAMW2V_TOKEN": ""} | (env or {}),
        )
        process.log = Path(log.name).read_text
        with process:
            try:
                yield process
                if process.returncode is None:
                    process.terminate()
                    assert process.wait(60) == 0, process.log()
                assert "Traceback" not in process.log(), process.log()
            finally:
                process.kill()


@contextmanager
def service(*args, env=None):
    """A client of the address that the command announces, with the command as `.process`."""
    with running(*args, env=env) as process:

        def announced():
            assert process.poll() is None, process.log()
            return re.search(r"Serving on (\S+)\n", process.log())

        with httpx.Client(base_url=wait_for(announced)[1], trust_env=False, timeout=60) as client:
            client.process = process
            yield client


def serve(model, *args, env=None):
    return service("serve", "--model", model, "--listen", "127.0.0.1:0", *args, env=env)
