import os
import subprocess
from pathlib import Path

import pytest

from rigs import COMMAND

TESTS = Path(__file__).parent
SHARING_A_SERVER = [TESTS / "sources" / "kafka", TESTS / "serve" / "page"]

# The tests start hundreds of processes, and each would take twice as long with no cached bytecode.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As the command does: idle BLAS threads spin, and would take the cores from other tests.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share fixtures go to one of pytest-xdist's processes, which makes them once."""
    for item in items:
        group = item.path.parent if item.path.parent in SHARING_A_SERVER else item.path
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
