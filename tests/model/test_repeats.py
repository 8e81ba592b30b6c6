"""Storms of one line, and streams that are mostly templates."""

import random
from collections import Counter

import numpy as np
import pytest

from streamw2v import Word2Vec
from streamw2v.arrays import unit
from streamw2v.model.lexicon import words_of
from streamw2v.model.repeats import Repeats
from streamw2v.text.splitter import split
from tests.support.learning import (
    counts,
    name_storm,
    new_model,
    purity,
    random_name,
    reopened,
    stored,
    topic_lines,
    zipf_lines,
)

pytestmark = pytest.mark.usefixtures("brief_youth")
WORDS = ["cata", "carb", "seac", "lawd", "cate", "carf"]
OTHER_WORDS = ["seaa", "seab", "card", "sead", "seae", "seaf"]


IDS = {
    "none": lambda i: "",
    "unique": lambda i: f"req{i}",
    "unique letters": random_name,
    "numbers": lambda i: f"{i * 7919 % 300} {i * 31 % 101}",
    "hosts": lambda i: f"web{i * 7919 % 200}",
    "names": lambda i: random_name(i * 7919 % 3000),
}


def storm(copies, kind="none", words=WORDS):
    return [" ".join([*words[:3], IDS[kind](i), *words[3:]]) for i in range(copies)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    new_model().train(topic_lines(30_000)).save(folder := tmp_path_factory.mktemp("trained"))
    return folder


@pytest.mark.parametrize("words", [WORDS, WORDS + [word + "x" for word in WORDS * 2]])
@pytest.mark.parametrize("kind", IDS)
def test_a_storm_is_counted_and_changes_nothing_else(trained, kind, words):
    model = Word2Vec.load(trained, threads=1)
    before, had, ring = model.wv, counts(model), len(model._model.replay.ids)
    lines = storm(20_000, kind, words)
    model.train(lines)
    assert min(unit(before[word]) @ unit(model[word]) for word in WORDS) > 0.99
    assert all(
        near[:3] == word[:3] for word in WORDS for near, _ in model.most_similar(word, topn=5)
    )
    seen = Counter(" ".join(lines).split()) + Counter(had)
    assert counts(model) == {word: count for word, count in seen.items() if count >= 5}
    assert len(model._model.replay.ids) - ring < 2000
    assert model.progress.tokens_kept - 300_000 < 1000


def test_a_storm_is_thinned_a_line_at_a_time_and_across_restarts(trained, tmp_path):
    model = Word2Vec.load(trained)
    for _ in range(4):
        for line in storm(20):
            model.train([line])
        model = reopened(model, tmp_path)
    assert model.progress.tokens_kept - 300_000 == 5 * len(WORDS)  # the first 4, and the 16th


def test_a_storm_with_no_line_ends_is_thinned(trained):
    model = Word2Vec.load(trained, threads=1).train([" ".join(storm(20_000))])
    assert model.progress.tokens_kept - 300_000 < 3000
    assert purity(model) > 0.95


def test_a_storm_does_not_age_the_vocabulary():
    model = new_model(max_vocab=48, replay=0).train(topic_lines(300))
    before = set(counts(model))
    model.train(storm(300_000)).train(
        f"id{i % 500} id{(i * 7 + i // 500) % 500}" for i in range(1500)
    )
    assert set(counts(model)) == before


def test_a_new_word_that_only_a_storm_has_enters_a_full_vocabulary_and_learns():
    model = new_model(max_vocab=49).train([*topic_lines(300), *topic_lines(6, ["old"], 1, 1)])
    model.train(["cata catb catc novel catd cate"] * 1000)
    assert model.most_similar("novel", topn=1)[0][0].startswith("cat")


def test_a_new_word_in_an_old_template_learns_from_it(trained):
    model, words = Word2Vec.load(trained, threads=1), [f"sea{letter}" for letter in "abcdefghijk"]
    model.train(storm(500, words=words))
    model.train(storm(500, words=[*words[:2], "novel", *words[3:]]))
    assert model.most_similar("novel", topn=1)[0][0].startswith("sea")


def test_a_small_file_of_logs_learns_what_its_ids_are():
    rng = random.Random(0)
    users, disks = [random_name(i) for i in range(20)], [f"sd{i}" for i in range(20)]
    templates = [
        lambda: f"sshd invalid user {rng.choice(users)} from address was refused",
        lambda: f"kernel read error on device {rng.choice(disks)} sector is remapped",
        lambda: "cron session opened for root by scheduler",
    ]
    model = new_model().train(rng.choice(templates)() for _ in range(2000))
    assert set(model.wv) == set(counts(model))
    assert model.progress.tokens_kept < model.progress.tokens_read / 4
    for group in (users, disks):
        assert np.mean([model.most_similar(word, topn=1)[0][0] in group for word in group]) > 0.9


def test_free_text_inside_boilerplate_is_kept():
    lines = [f"info chat handler got a message saying {line} end" for line in topic_lines(5000)]
    model = new_model().train(lines)
    assert 47_000 < model.progress.tokens_kept < 52_000
    assert purity(model) > 0.95


@pytest.mark.parametrize("lines", [topic_lines(20_000), zipf_lines(20_000, 5000)])
def test_varied_records_are_left_alone(lines):
    tokens = split("\n".join(lines).encode())
    assert len(Repeats().thin(tokens).places) < tokens.total / 1000


def test_a_later_epoch_thins_as_the_first_did(cli, tmp_path):
    (tmp_path / "text").write_text("\n".join(topic_lines(3000) + storm(20_000)))
    cli("train", "text", "--epochs", 7, "--replay", 0, "--threads", 1)
    assert (
        7 * 33_000
        < Word2Vec.load(tmp_path / "streamw2v-model").progress.tokens_trained
        < 7 * 34_500
    )


def test_sample_0_keeps_every_record():
    assert new_model(sample=0, replay=0).train(storm(1000)).progress.tokens_kept == 6000


def test_a_storms_names_do_not_take_a_full_vocabularys_rows():
    model = new_model(max_vocab=2000, replay=0).train(zipf_lines(30_000, 5000))
    before = set(counts(model))
    model.train(
        f"error connection refused for user {random_name(i * 7 % 2000)}" for i in range(100_000)
    )
    assert len(before & set(counts(model))) > 0.95 * 2000


def test_names_that_keep_coming_in_a_template_get_vectors(trained):
    model = Word2Vec.load(trained, threads=1)
    model.train(name_storm(OTHER_WORDS, range(100)))
    assert np.mean([random_name(i) in model for i in range(100)]) > 0.95


@pytest.mark.parametrize("first", [WORDS, [word + "new" for word in WORDS]])
def test_names_lie_near_those_of_their_own_template_and_leave_its_words_alone(trained, first):
    model = Word2Vec.load(trained, threads=1)
    rows = [stored(model).row(word) for word in WORDS]
    before = unit(model._model.weights.outputs[rows])
    storms = name_storm(first, range(100)), name_storm(OTHER_WORDS, range(100, 200))
    model.train(line for pair in zip(*storms, strict=True) for line in pair)
    assert (before * unit(model._model.weights.outputs[rows])).sum(axis=1).min() > 0.98
    for names in ({*map(random_name, range(100))}, {*map(random_name, range(100, 200))}):
        for one in names:
            near = dict(model.most_similar(one, topn=5))
            assert near.keys() < names
            assert max(near.values()) < 0.99
    assert max(model.similarity(word, random_name(0)) for word in WORDS) < 0.5


def test_a_name_learns_from_prose_afterwards_and_its_template_does_not_undo_that(trained):
    model = Word2Vec.load(trained, threads=1).train(name_storm(WORDS, range(100)))
    model.train(f"{random_name(0)} {line}" for line in topic_lines(100, ["law"], seed=3))
    assert model.most_similar(random_name(0), topn=1)[0][0].startswith("law")
    model.train(name_storm(OTHER_WORDS, range(100)))
    assert model.most_similar(random_name(0), topn=1)[0][0].startswith("law")


@pytest.mark.parametrize("replayed", [0, 1])
def test_passes_over_a_small_corpus_are_no_storm(replayed):
    model, lines = new_model(replay=replayed), zipf_lines(500, 10**5)
    for _ in range(20):
        model.train(lines)
    assert model.progress.tokens_kept == 20 * 5000


def test_a_word_that_earns_its_row_in_a_repeat_gets_a_vector(trained):
    model = Word2Vec.load(trained, threads=1, replay=0)
    words = [random_name(i) for i in range(600)]
    for _ in range(5):
        model.train(" ".join(words[i : i + 6]) for i in range(0, 600, 6))
    assert all(word in model for word in words)


def test_a_storms_own_new_words_do_not_have_the_line_trained_again(trained):
    model = Word2Vec.load(trained, threads=1)
    before = model.progress.tokens_trained
    model.train(storm(2000, words=[*WORDS, "errno", "econnrefused"]))
    assert "errno" in model
    kept = model.progress.tokens_kept - 300_000
    assert model.progress.tokens_trained - before < 7 * kept
    assert model._model.weights.averages.history[stored(model).row("errno"), 0] <= kept / 8 + 2


def test_ids_get_no_vector_when_a_later_block_holds_a_storms_first_copies(trained):
    model = Word2Vec.load(trained, threads=1)._model
    blocks = [split("\n".join(storm(3000, "hosts")).encode()) for _ in range(2)]
    later, earlier = (model.counter.prepare(tokens, model.repeats) for tokens in blocks)
    model.count(earlier)  # as when two threads prepare them at once
    ids = model.count(later)
    assert set(words_of(model.lexicon.entries, ids[ids >= 0])) == set(WORDS)


@pytest.mark.parametrize("in_one_block", [False, True])
def test_a_word_whose_last_sighting_is_among_a_templates_ids_gets_a_vector(trained, in_one_block):
    model = Word2Vec.load(trained, threads=1).train(storm(300, "names"))
    prose = [f"{line} quokka" for line in topic_lines(4, seed=5)]
    last = [" ".join([*WORDS[:3], "quokka", *WORDS[3:]])]
    for lines in [prose + last] if in_one_block else [prose, last]:
        model.train(lines)
    assert "quokka" in model
