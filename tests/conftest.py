import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from rigs import COMMAND

TESTS = Path(__file__).parent
# Their files share a broker, a browser, or kernels that each process would compile at once.
KEPT_TOGETHER = [TESTS / "sources" / "kafka", TESTS / "serve" / "page", TESTS / "text"]

# The tests start hundreds of processes, and each would take twice as long with no cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As the command does: idle BLAS threads spin, and would take the cores from other tests.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Compiles the usual kernels once, before pytest-xdist's processes would each do it."""
    if not getattr(session.config.option, "numprocesses", None):
        return
    with tempfile.TemporaryDirectory() as folder:
        commands = [["tokens"], ["train", "--tokenizer", "whitespace", "--model", folder]]
        with ThreadPoolExecutor() as pool:
            text = b"the 2 cats say password=x to you\n" * 5000
            run = partial(subprocess.run, input=text, capture_output=True)
            list(pool.map(run, ([*COMMAND, *command] for command in commands)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fixtures go to one of pytest-xdist's processes, which makes them once."""
    for item in items:
        group = item.path.parent if item.path.parent in KEPT_TOGETHER else item.path
        item.add_marker(pytest.mark.xdist_group(str(group.relative_to(TESTS))))


@pytest.fixture
def cli(tmp_path):
    """Runs the real command in a scratch folder, and checks its exit status."""

    def run(*args, stdin="", status=0, env=None):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        command = [*COMMAND, *map(str, args)]
        done = subprocess.run(
            command, input=data, capture_output=True, cwd=tmp_path, env=env, timeout=180
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def brief_youth(monkeypatch):
    """Spares the tests of a module most of the replay that a young model gets."""
    monkeypatch.setattr("streamw2v.model.youth.YOUNG_TOKENS", 1_000_000)
