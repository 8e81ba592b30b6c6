"""The routes, asked over a socket of a real `streamw2v serve`."""

import json

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rigs.handmade import save, topic_vectors
from rigs.services import serve

VECTORS = topic_vectors(
    "cat dog kitten rarepet 1234 <num> the", "car bus truck", "of and", "猫 c++"
) | {
    "java": np.eye(16)[8],
    "island": np.eye(16)[9],
    "python": np.eye(16)[8] + 0.5 * np.eye(16)[10],
    "sumatra": np.eye(16)[8] + 0.6 * np.eye(16)[9],
    "lonely": np.zeros(16),
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("http") / "model"
    counts = {"rarepet": 2, "car": 500}
    save(path, VECTORS, counts, [("bus", 0.5)], loss=2.5, tokens_per_second=1e6, records_skipped=3)
    return path


@pytest.fixture(scope="module")
def client(model):
    with serve(model) as client:
        yield client


def words(entries):
    return [entry["word"] for entry in entries]


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def test_neighbours_are_exact_and_go_through_the_tokenizer(client):
    answer = client.get("/v1/similar?word=Cat&top=1000")
    others = VECTORS.keys() - {"cat", "lonely"}
    expected = {word: cosine(VECTORS["cat"], VECTORS[word]) for word in others}
    assert words(answer.json()) == sorted(expected, key=expected.get, reverse=True)
    assert {e["word"]: e["score"] for e in answer.json()} == pytest.approx(expected, abs=1e-5)
    assert answer.headers["x-model-version"] == "1"


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("/v1/similar?word=cat&word=bus&top=4", ["similar", "cat", "bus"]),
        ("/v1/analogy?a=cat&b=dog&c=car&top=4", ["analogy", "cat", "dog", "car"]),
    ],
)
def test_json_is_the_same_as_the_commands(client, cli, model, path, command):
    printed = cli(*command, "--model", model, "--top", 4, "--json").stdout
    assert client.get(path).json() == json.loads(printed)


@pytest.mark.parametrize(("asked", "stored"), [("DOG", "dog"), ("猫", "猫"), ("c++", "c++")])
def test_vector(client, asked, stored):
    answer = client.get("/v1/vector", params={"word": asked}).json()
    assert answer == {"word": stored, "count": 100, "vector": VECTORS[stored].tolist()}


@pytest.mark.parametrize(
    "query",
    ["similar?word=zebra", "similar?word=lonely", "vector?word=%00", "map?word=%ff%ed%a0%80",
     "analogy?a=cat&b=dog&c=zebra"],
)  # fmt: skip
def test_a_word_with_no_vector_is_404(client, query):
    answer = client.get(f"/v1/{query}")
    assert (answer.status_code, answer.headers["x-model-version"]) == (404, "1")
    assert answer.json()["detail"].endswith((".", "?"))


def expand(client, q, **options):
    return client.get("/v1/expand", params={"q": q, **options}).json()


def test_expansion_keeps_the_query_and_adds_only_usable_terms(client):
    answer = expand(client, "Cat of zebra cat")
    own, added = answer["terms"][:3], answer["terms"][3:]
    assert [(term["term"], term["weight"]) for term in own] == [("cat", 1), ("of", 1), ("zebra", 1)]
    assert {(term["term"], term["source"]) for term in added} == {("dog", "cat"), ("kitten", "cat")}
    assert 1 > added[0]["weight"] >= added[1]["weight"] > 0
    assert [term["kind"] for term in answer["terms"]] == ["query"] * 3 + ["topical"] * 2
    assert answer["unknown"] == ["zebra"]


def test_expansion_obeys_its_floors_and_cap(client):
    def added(**options):
        return {term["term"] for term in expand(client, "cat", **options)["terms"][1:]}

    assert added(min_count=1) == {"dog", "kitten", "rarepet"}
    assert added(min_count=101) == added(min_similarity=0.999) == set()
    assert len(added(top=1)) == 1
    assert expand(client, "?!") == {"terms": [], "unknown": [], "guessed": {}}


def test_expansion_names_its_guesses_and_takes_long_queries(client):
    answer = expand(client, "kiten" + " 猫" * 4900)
    assert answer["guessed"] == {"kiten": "kitten"}
    assert answer["terms"][2].items() >= {"term": "kitten", "kind": "correction"}.items()


def test_the_rest_of_the_query_chooses_the_sense(client):
    assert expand(client, "java", top=1)["terms"][-1]["term"] == "python"
    assert expand(client, "java island", top=1)["terms"][-1]["term"] == "sumatra"


def test_embeddings_come_in_batches(client):
    answer = client.post("/v1/embed", json={"texts": ["Cat, dog!", "bus zebra", ""]}).json()
    pets, bus, empty = np.array(answer["vectors"])
    assert cosine(pets, VECTORS["cat"] + VECTORS["dog"]) == pytest.approx(1)
    assert cosine(bus, VECTORS["bus"]) == pytest.approx(1)
    assert not empty.any()
    assert answer["unknown"] == [[], ["zebra"], []]
    assert client.post("/v1/embed", json={"texts": []}).json() == {"vectors": [], "unknown": []}


@pytest.mark.parametrize("kind", ["application/json", "application/x-www-form-urlencoded"])
def test_embed_reads_what_curl_sends(client, kind):
    body = '\ufeff{"texts": ["cat"]}\r\n'.encode()
    answer = client.post("/v1/embed", content=body, headers={"content-type": kind})
    assert answer.json()["unknown"] == [[]]


def test_completions_and_overview(client):
    assert words(client.get("/v1/words?prefix=CA").json()) == ["car", "cat"]
    assert words(client.get("/v1/words?prefix=猫").json()) == ["猫"]
    for prefix in ("lone", "cats", "cat%0Adog", "lonely%0A%0A"):
        assert client.get(f"/v1/words?prefix={prefix}").json() == []
    overview = client.get("/v1/overview?top=2").json()
    assert words(overview["newest"]) == ["sumatra", "python"]
    assert overview["movers"] == [{"word": "bus", "score": 0.5}]
    assert (overview["live"], overview["rising"]) == (False, [])


def test_exploring_a_word_gives_its_neighbours_and_how_it_was_taken(client):
    answer = client.get("/v1/explore?q=Kitt&top=5").json()
    assert answer["readings"] == [{"term": "kitt", "kind": "completion", "word": "kitten"}]
    similar = client.get("/v1/similar?word=kitten&top=5").json()
    assert words(answer["points"]) == ["kitten", *words(similar)]
    assert client.get("/v1/explore?q=%ff%00").json()["points"] == []


def test_the_map_keeps_topics_apart(client):
    points = {p["word"]: (p["x"], p["y"]) for p in client.get("/v1/map?word=Cat").json()}
    assert next(iter(points)) == "cat"
    near, far = (np.linalg.norm(np.subtract(points["cat"], points[w])) for w in ("dog", "bus"))
    assert near < far / 3


@pytest.mark.parametrize(
    ("query", "culprit"),
    [
        ("similar", "word"),
        ("similar?word=cat&top=0", "top"),
        ("similar?word=cat&top=1001", "top"),
        ("similar?" + "word=cat&" * 33, "word"),
        ("vector?word=" + "x" * 3000, "word"),
        ("explore?q=" + "cat+" * 33, "32 terms"),
        ("expand?q=cat&min_similarity=nan", "min_similarity"),
        pytest.param("expand?q=" + "a+" * 5001, "10000 characters", id="long query"),
    ],
)
def test_a_bad_query_is_422_with_its_cause(client, query, culprit):
    answer = client.get(f"/v1/{query}")
    assert answer.status_code == 422
    assert culprit in answer.json()["detail"]


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"\xff\xfe\xfd", b'{"texts": "cat"}', b'{"texts": [1]}', b'{"texts": ["\\ud800"]}',
     b"[" * 100_000, json.dumps({"texts": ["cat"] * 1001}).encode()],
    ids=range(8),
)  # fmt: skip
def test_a_bad_body_is_refused_without_being_repeated(client, body):
    answer = client.post("/v1/embed", content=body, headers={"content-type": "application/json"})
    assert answer.status_code in (400, 422)
    assert len(answer.json()["detail"]) < 200


def test_a_large_body_is_413_with_or_without_a_length(client):
    body = json.dumps({"texts": ["cat " * 300_000]}).encode()
    for content in (body, iter([body])):
        answer = client.post("/v1/embed", content=content)
        assert (answer.status_code, [*answer.json()]) == (413, ["detail"])
    assert client.get("/healthz").status_code == 200


def test_metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {s.name.removeprefix("streamw2v_"): s.value for f in families for s in f.samples}
    assert 0 < values["checkpoint_age_seconds"] < 3600
    expected = {"tokens_read_total": 1000, "records_skipped_total": 3, "tokens_per_second": 1e6,
                "loss": 2.5, "drift": 0.25, "vocabulary_size": len(VECTORS)}  # fmt: skip
    assert expected.items() <= values.items()


def test_the_schema_lists_a_read_only_api_and_no_page_loads_from_outside(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert {"/v1/similar", "/v1/vector", "/v1/analogy", "/v1/expand", "/healthz"} <= paths.keys()
    assert [path for path, verbs in paths.items() if [*verbs] != ["get"]] == ["/v1/embed"]
    assert client.get("/docs").status_code == client.get("/redoc").status_code == 404
