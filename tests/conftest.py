import subprocess

import pytest

from rigs import COMMAND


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
