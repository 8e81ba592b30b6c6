"""Checkpoints with chosen vectors, and commands that keep running while a test looks on."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

import httpx
import numpy as np
import pytest
from conftest import COMMAND

from streamw2v.checkpoint.writer import ModelWriter
from streamw2v.settings import Settings


def lacking(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


def topic_vectors(*topics):
    """Each topic is a string of words, which get vectors near an axis of their own."""
    rng = np.random.default_rng(0)
    return {
        word: (np.eye(16)[axis] + rng.normal(0, 0.08, 16)).astype(np.float32)
        for axis, topic in enumerate(topics)
        for word in topic.split()
    }


def save(path, vectors, counts=None, movers=(), fresh=False, **progress):
    """A checkpoint of {word: vector}, whose last word is the newest. Gives its version."""
    matrix = np.array([*vectors.values()], np.float32)
    arrays = {
        "words": np.frombuffer("".join(f"{word}\n" for word in vectors).encode(), np.uint8),
        "counts": np.array([(counts or {}).get(word, 100) for word in vectors]),
        "vectors": matrix,
        "norms": np.linalg.norm(matrix, axis=1),
        "admitted_at": np.arange(len(vectors)),
    }
    manifest = {
        "settings": asdict(Settings(dim=matrix.shape[1])),
        "progress": {"tokens_read": 1000, "records_read": 100, "records_skipped": 0} | progress,
        "vocabulary_size": len(vectors),
        "drift": {"median_cosine": 0.75, "movers": list(movers)} if movers else None,
    }
    with ModelWriter(path, fresh) as writer:
        return writer.save(manifest, arrays)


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
                assert "Traceback" not in process.log()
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
