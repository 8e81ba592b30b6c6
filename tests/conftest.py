import random
import subprocess
import sys

import pytest

COMMAND = [sys.executable, "-m", "streamw2v"]


def topic_lines(count, topics=("cat", "car", "sea", "law"), words=12, length=10, seed=0):
    """Lines that each draw on one topic, so `cata`'s neighbours should be `catb`, `catc`..."""
    rng = random.Random(seed)
    groups = [[topic + chr(ord("a") + i) for i in range(words)] for topic in topics]
    return [" ".join(rng.choices(rng.choice(groups), k=length)) for _ in range(count)]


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
    monkeypatch.setattr("streamw2v.training.model.YOUNG_TOKENS", 1_000_000)
