"""Who is answered, where the service may listen, and what the health check tells."""

import socket
from contextlib import contextmanager
from unittest import mock

import httpx
import pytest

from rigs.handmade import save, topic_vectors
from rigs.services import serve
from streamw2v.errors import UsageError
from streamw2v.serve.access import Access, listening_socket, url_of
from streamw2v.serve.saved import SavedModel
from streamw2v.serve.server import serving
from streamw2v.status import Status
from streamw2v.store.reader import ModelDirectory

BEARER = {"authorization": "Bearer s3cret"}


@pytest.fixture
def model(tmp_path):
    save(tmp_path / "model", topic_vectors("cat dog"))
    return tmp_path / "model"


@contextmanager
def in_process(model, access, status=Status):
    served = SavedModel(ModelDirectory(model))
    served.status = status
    with (
        serving("0", served, access) as url,
        httpx.Client(base_url=url, trust_env=False) as client,
    ):
        yield client


def test_a_token_guards_all_but_the_page_and_the_health_check(model, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    with serve(model, "--token-file", tmp_path / "token") as client:
        schema = client.get("/openapi.json", headers=BEARER).json()
        assert schema["security"] == [{"token": []}]
        for path in {*schema["paths"], "/openapi.json"} - {"/healthz"}:
            assert client.get(path).status_code == client.post(path).status_code == 401
        for wrong in (
            b"Bearer s3cre",
            b"Bearer s3cret2",
            b"Basic s3cret",
            b"s3cret",
            b"Bearer \xe9",
        ):
            assert client.get("/metrics", headers={"authorization": wrong}).status_code == 401
        assert client.get("/").status_code == client.get("/healthz").status_code == 200
        proxied = {**BEARER, "host": "search.example"}
        assert client.get("/v1/similar?word=cat", headers=proxied).json()[0]["word"] == "dog"
        assert "s3cret" not in client.process.log()


def test_without_a_token_only_loopback_names_are_answered(model):
    with in_process(model, Access()) as client:
        for host in ("localhost:8000", "LOCALHOST", "127.0.0.1:1", "[::1]:8000"):
            assert client.get("/v1/words", headers={"host": host}).status_code == 200
        for host in ("rebound.example:8000", "localhost.example", "127.0.0.1.example", "[::1"):
            assert client.get("/v1/words", headers={"host": host}).status_code == 403
    with in_process(model, Access(public=True)) as client:
        assert client.get("/v1/words", headers={"host": "search.example"}).status_code == 200


def test_health_follows_the_status_and_tells_only_the_token_holder_why(model):
    status = mock.Mock(return_value=Status(lag=7))
    with in_process(model, Access("s3cret"), status) as client:
        assert client.get("/healthz").status_code == 200
        assert "streamw2v_lag_records 7" in client.get("/metrics", headers=BEARER).text
        status.return_value = Status(problem="Cannot save in /data.")
        assert client.get("/healthz").status_code == 503
        assert "/data" not in client.get("/healthz").text
        assert client.get("/healthz", headers=BEARER).json() == {"detail": "Cannot save in /data."}
        assert "streamw2v_healthy 0" in client.get("/metrics", headers=BEARER).text


@pytest.mark.parametrize("listen", ["0.0.0.0:8000", "[::]:8000", "0:8000"])
def test_other_addresses_need_a_token_or_the_option(listen):
    with mock.patch("streamw2v.serve.access._Listener") as unopened:
        with pytest.raises(UsageError, match=r"STREAMW2V_TOKEN.*--no-auth"):
            listening_socket(listen, Access())
        unopened.assert_not_called()
        for access in (Access("s3cret"), Access(public=True)):
            listening_socket(listen, access)
        assert unopened.return_value.bind.call_count == 2


@pytest.mark.parametrize("listen", ["0", ":0", "localhost:0"])
def test_a_bare_port_is_loopback(listen):
    with listening_socket(listen, Access()) as listener:
        assert url_of(listener).startswith("http://127.0.0.1:")


@pytest.mark.parametrize("listen", ["", "localhost", "localhost:http", ":65536", "::1:80"])
def test_a_bad_address_is_a_usage_error(listen):
    with pytest.raises(UsageError, match="HOST:PORT"):
        listening_socket(listen, Access())


@pytest.mark.parametrize("token", ["", "two words", "two\nlines", "é"])
def test_a_token_that_no_header_could_carry_is_refused(token):
    with pytest.raises(UsageError, match="printable ASCII"):
        Access(token)


def test_a_busy_port_stops_train_before_it_reads(cli, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = url_of(taken).removeprefix("http://")
        done = cli("train", "--serve", address, stdin="a b\n" * 10, status=1)
    assert f"Cannot listen on {address}" in done.stderr
    assert ModelDirectory(tmp_path / "streamw2v-model").versions() == []
