"""A record that is taken in pieces gives what it would give whole."""

import random

import numpy as np
import pytest

from streamw2v import Word2Vec
from streamw2v.query import lines
from streamw2v.settings import Settings
from streamw2v.text import long_records
from streamw2v.text.records import RecordReader

PHRASES = ["disk full", "password: Hunter2", "Jun 14 15:16:01", "4111 1111 1111 1111", "café", "\n"]


@pytest.fixture
def texts():
    rng = random.Random(0)
    return [" ".join(rng.choices(PHRASES[:kinds], k=900)) for kinds in (5, 6, 2)] + ["", "disk"]


def test_no_cut_parts_a_secret_from_its_key(texts, monkeypatch):
    def read():
        [records] = RecordReader(Settings()).of_texts(texts)
        return records.tokens, records.written(masked=True)

    whole = read()
    monkeypatch.setattr(long_records, "PIECE_BYTES", 500)
    monkeypatch.setattr(long_records, "CONTEXT_BYTES", 100)
    assert read() == whole and b"Hunter2" not in b"".join(whole[1])


def test_search_and_score_add_up_the_pieces(texts, monkeypatch):
    model = Word2Vec(texts, min_count=1, replay=0, sample=0, threads=1)
    hits, scores = model.search("disk", texts), model.score(texts)
    monkeypatch.setattr(lines, "PIECE_BYTES", 3000)
    assert model.search("disk", texts) == hits and len(hits) == 4
    np.testing.assert_allclose(model.score(texts), scores, rtol=0.05)
