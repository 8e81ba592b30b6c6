import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from streamw2v import Streamw2vError, Word2Vec
from streamw2v.model.lexicon import Lexicon
from streamw2v.model.replay import Replay
from streamw2v.query.search.surprise import COMMON_CHANCE, UNSEEN_COUNT
from streamw2v.store.history import history_of
from tests.support.learning import topic_lines

pytestmark = pytest.mark.usefixtures("brief_youth")


def trained(lines, **settings):
    return Word2Vec(lines, threads=1, **settings)


def log_lines(count, seed=0):
    rng = random.Random(seed)
    templates = [
        "accepted login for user {name} on port {number}",
        "request served with status 200 in {number} ms",
        "cache flushed to disk",
    ]
    return [
        rng.choice(templates).format(
            name="".join(rng.choices("bcdfghklm", k=5)), number=rng.randrange(9000)
        )
        for _ in range(count)
    ]


@pytest.fixture(scope="module")
def model():
    return trained([*log_lines(600), "nightly backup finished"])


def test_it_is_a_witten_bell_bigram_model():
    lines, asked = topic_lines(60), [*topic_lines(5, seed=1), "cata zebra seab"]
    counts = Counter(" ".join(lines).split())
    pairs = Counter(pair for line in lines for pair in pairwise(["", *line.split(), ""]))

    def bits(before, word):
        chance = max(counts[word], UNSEEN_COUNT) / counts.total() if word else COMMON_CHANCE
        if after := [count for (first, _), count in pairs.items() if first == before]:
            chance = (pairs[before, word] + len(after) * chance) / (sum(after) + len(after))
        return -math.log2(chance)

    each = [[bits(*pair) for pair in pairwise(["", *line.split(), ""])] for line in asked]
    expected = [(sum(b**4 for b in line) / len(line)) ** 0.25 for line in each]
    assert trained(lines, sample=0).score(asked).tolist() == pytest.approx(expected)


def test_new_messages_outscore_old_ones_with_new_names_and_numbers(model):
    new = ["kernel panic", "cache corrupted on disk", "disk to flushed cache accepted"]
    assert min(model.score(new)) > max(model.score(log_lines(200, seed=1)))


def test_a_line_seen_once_is_known_though_its_words_have_no_vectors(model):
    assert "nightly" not in model
    once, never = model.score(["nightly backup finished", "weekly restore started"])
    assert 2 * once < never


def test_a_number_surprises_only_where_it_has_always_been_the_same(model):
    lines = [f"request served with status {a} in {b} ms" for a, b in [(200, 9999), (503, 9999)]]
    usual, changed = model.score(lines)
    assert changed > 1.5 * usual


def test_item_ids_count_as_words():
    lines = [[100 + n % 20, 101 + n % 20, 102 + n % 20] for n in range(200)]
    known, unseen = trained(lines, tokenizer="whitespace").score([[103, 104], [998, 999]])
    assert unseen > 15 > 5 > known


def test_phrases_do_not_hide_their_words():
    lines = [f"{line} new york" for line in topic_lines(400, length=20)]
    model = trained(lines, phrases=True, phrase_threshold=3, sample=0)
    assert "new_york" in model
    plain = trained(lines, sample=0).score(["cata new york", "cata york new"])
    assert model.score(["cata new york", "cata york new"]) == pytest.approx(plain, rel=0.05)


def test_it_follows_training_and_forgetting():
    model, line = trained(log_lines(100)), ["reactor overheated"]
    before = model.score(line)[0]
    assert model.train(line * 3).score(line)[0] < before / 2
    model.forget("reactor", "overheated")
    assert model.score(line)[0] == pytest.approx(before, rel=0.05)


@pytest.mark.parametrize("capacity", [50, 64, 1000])
def test_only_the_newest_tokens_give_pairs(monkeypatch, capacity):
    monkeypatch.setattr("streamw2v.model.replay.CAPACITY", capacity)
    monkeypatch.setattr("streamw2v.store.history.RECENT_TOKENS", 30)
    lexicon, replay = Lexicon(), Replay()
    for _ in range(7):
        ids = lexicon.add_words(" ".join(f"w{len(lexicon) + n}" for n in range(10)).encode())
        replay.append(ids, lexicon.entries)
    assert history_of(lexicon, replay).recent.tolist() == [*range(40, 70)]


def test_without_replay_it_goes_by_counts():
    usual, new = trained(log_lines(200), replay=0).score(["cache flushed", "cache exploded"])
    assert new > 2 * usual


def test_every_text_gets_one_score(model):
    scores = model.score(iter(["", "cache flushed\nto disk", "?!", "z" * 5000, []]))
    assert (scores > 0).tolist() == [False, True, False, True, False]
    assert len(model.score([])) == 0


def test_an_empty_model_is_refused():
    with pytest.raises(Streamw2vError, match="has read nothing"):
        Word2Vec().score(["anything"])


def test_a_pretrained_word_is_not_unknown(tmp_path):
    (tmp_path / "vectors.txt").write_text("2 2\ncat 1 0\ndog 0 1\n")
    known, unknown = Word2Vec(init_from=tmp_path / "vectors.txt").score(["cat dog", "cat zebra"])
    assert known < unknown
