"""Answers while the model changes: under `serve` by checkpoints, and inside `train --serve`."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from rigs.handmade import save
from rigs.services import serve, service, wait_for
from streamw2v.query.vectors import Vectors
from streamw2v.serve import browse
from streamw2v.settings import Settings
from tests.support.learning import topic_lines


def stamped(version):
    """Rows change owner at each version, and every vector tells its word and its version."""
    numbers = np.random.default_rng(version).permutation(np.arange(1, 200 + version))
    return {f"w{number}": [number, version] for number in numbers}


def test_serve_waits_for_a_model_then_follows_it_with_no_failed_or_mixed_answer(tmp_path):
    model, done = tmp_path / "model", threading.Event()
    with serve(model) as client, ThreadPoolExecutor() as pool:

        def served():
            answer = client.get("/v1/vector?word=w7")
            version = int(answer.raise_for_status().headers["x-model-version"])
            assert answer.json()["vector"] == [7, version]
            return version

        def keep_asking():
            return [served() for _ in iter(done.is_set, True)]

        assert client.get("/healthz").status_code == 503
        assert "no checkpoint yet" in client.get("/v1/similar?word=w7").json()["detail"]
        save(model, stamped(1))
        wait_for(lambda: client.get("/healthz").is_success)
        asking = pool.submit(keep_asking)
        try:
            for version in range(2, 61):
                save(model, stamped(version), fresh=version == 30)
                if version % 6 == 0:
                    wait_for(lambda version=version: served() == version)
        finally:
            done.set()
        versions = asking.result()
        assert versions == sorted(versions)
        assert len(set(versions)) >= 9


def test_a_new_word_is_answered_from_an_open_pipe_even_while_saving_fails(tmp_path):
    model = tmp_path / "model"
    with service("train", "--model", model, "--serve", "127.0.0.1:0", "--sample", 0) as client:

        def learn(word, lines):
            def is_a_cat():
                answer = client.get(f"/v1/similar?word={word}&top=3")
                return answer.is_success and all(e["word"][:3] == "cat" for e in answer.json())

            assert client.get(f"/v1/similar?word={word}").status_code == 404
            client.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
            client.process.stdin.flush()
            wait_for(is_a_cat)

        learn("cata", topic_lines(2000))
        wait_for(lambda: client.get("/v1/words").headers["x-model-version"] != "0")
        assert client.get("/healthz").status_code == 200
        away = model.rename(tmp_path / "away")  # from now on no checkpoint can be saved
        learn("Lynx", [f"lynx {line}" for line in topic_lines(50, topics=["cat"], length=4)])
        assert client.get("/v1/overview").json()["newest"][0] == {"word": "lynx", "count": 50}
        assert "Cannot save" in wait_for(lambda: failure(client))
        away.rename(model)


def failure(client):
    answer = client.get("/healthz")
    return answer.status_code == 503 and answer.json()["detail"]


def test_browsing_survives_words_gaining_vectors_under_it():
    size, done = 100_000, threading.Event()
    norms, order = np.ones(size, np.float32), np.arange(size)
    vectors = Vectors(["w"] * size, np.ones((size, 1)), norms, order, order, Settings(dim=1))

    def flicker():
        while not done.is_set():
            np.subtract(1, norms[::2], out=norms[::2])

    with ThreadPoolExecutor() as pool:
        pool.submit(flicker)
        try:
            for _ in range(200):
                assert browse.newest(vectors, 1) == [{"word": "w", "count": size - 1}]
        finally:
            done.set()


def test_the_example_finds_documents_that_it_missed_before():
    example = Path(__file__).parents[2] / "examples" / "live_search.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
    before, _, after = done.stdout.partition("The stream starts to use")
    assert "no results" in before
    assert "Reset your password" in after
    assert "invoice" not in after
