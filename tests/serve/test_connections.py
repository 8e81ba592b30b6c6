"""No client can keep the service from answering, or the trainer from saving."""

import resource
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import pytest

from rigs.handmade import save, topic_vectors
from rigs.services import service, wait_for
from streamw2v import Vectors
from streamw2v.query import embedding
from streamw2v.serve import connections
from streamw2v.serve.access import Access
from streamw2v.serve.saved import SavedModel
from streamw2v.serve.server import serving
from streamw2v.store.reader import ModelDirectory
from tests.support.learning import topic_lines


@pytest.fixture
def client(tmp_path):
    save(tmp_path, topic_vectors("cat dog"))
    with (
        serving("0", SavedModel(ModelDirectory(tmp_path)), Access()) as url,
        httpx.Client(base_url=url, trust_env=False, timeout=60) as client,
    ):
        yield client


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=60)


def test_health_metrics_and_searches_do_not_wait_for_long_texts(client, monkeypatch):
    started, released, embed = threading.Event(), threading.Event(), embedding.embed

    def slowly(*arguments, **options):
        started.set()
        assert released.wait(60)
        return embed(*arguments, **options)

    monkeypatch.setattr(embedding, "embed", slowly)
    with ThreadPoolExecutor(8) as pool:
        body = {"texts": ["cat dog " * 10_000]}
        slow = [pool.submit(client.post, "/v1/embed", json=body) for _ in range(8)]
        assert started.wait(60)
        for path in ("/healthz", "/metrics", "/v1/similar?word=cat"):
            assert client.get(path).is_success
        released.set()
        assert all(answer.result().is_success for answer in slow)


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost: loc",
        b"POST /v1/embed HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    ],
)
def test_a_request_that_never_ends_is_timed_out(client, monkeypatch, sent):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.1)
    with connect(client) as connection:
        connection.sendall(sent)
        with pytest.raises(ConnectionError):
            while True:
                connection.sendall(connection.recv(99) or b" ")
    monkeypatch.undo()
    assert client.get("/healthz").is_success


def test_an_idle_connection_is_kept_for_longer_than_a_request_may_take(client, monkeypatch):
    monkeypatch.setattr(connections, "REQUEST_SECONDS", 0.5)
    with closing(HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
        for pause in (1, 0):
            connection.request("GET", "/healthz")
            assert connection.getresponse().read() == b'{"detail":"ok"}'
            time.sleep(pause)


def test_endless_headers_are_refused(client):
    with connect(client) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /healthz HTTP/1.1\r\nX: ")
        for _ in range(500):
            connection.sendall(b"x" * 100_000)
    assert client.get("/healthz", headers={"X": "x" * 20_000}).is_success


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_more_idle_connections_than_files_stop_neither_forget_nor_the_last_save(cli, tmp_path):
    model, text = tmp_path / "model", ("\n".join(topic_lines(300)) + "\n").encode()
    with ExitStack() as idle, service("train", "--model", model, "--serve", "0") as client:
        client.process.stdin.write(text)
        client.process.stdin.flush()
        wait_for(lambda: ModelDirectory(model).versions())
        resource.prlimit(client.process.pid, resource.RLIMIT_NOFILE, (128, 128))
        for _ in range(300):
            idle.enter_context(connect(client))
        assert client.get("/healthz").is_success
        cli("forget", "cata", "--model", model)
        client.process.stdin.write(text)
        client.process.stdin.flush()
    assert Vectors.load(model).tokens_read == 6000
    assert "cata" not in Vectors.load(model)
