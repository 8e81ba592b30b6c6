import pytest

from rigs.handmade import save, topic_vectors
from rigs.services import serve, wait_for

VECTORS = topic_vectors("guitar violin <num>", "network timeout")


def test_guesses_are_named_and_follow_the_saved_model(tmp_path):
    def similar(*words, **options):
        return client.get("/v1/similar", params={"word": words, **options})

    save(tmp_path, VECTORS)
    with serve(tmp_path) as client:
        assert similar("gutiar").status_code == 404
        first, second = similar("gutiar", guess=True, top=2).json()
        assert (first["word"], first["score"]) == ("guitar", pytest.approx(1))
        assert first["guessed"] == {"gutiar": "guitar"} and second.keys() == {"word", "score"}
        note = similar("gutiar", "75192", guess=True).json()[0]["note"]
        assert "guessed to mean 'guitar'" in note and "<num>" in note
        assert similar("violin", guess=True).json() == similar("violin").json()
        assert similar("qqq", guess=True).status_code == 404

        texts = {"texts": ["netwrok qqq", "network"]}
        answer = client.post("/v1/embed", json=texts).json()
        assert answer["guessed"] == [{"netwrok": "network"}, {}]
        assert answer["vectors"][0] == answer["vectors"][1]
        assert not any(client.post("/v1/embed", json=texts | {"guess": False}).json()["vectors"][0])

        save(tmp_path, topic_vectors("trumpet violin <num>", "network timeout"))
        wait_for(lambda: similar("trumept", guess=True).is_success)
        assert similar("gutiar", guess=True).status_code == 404
