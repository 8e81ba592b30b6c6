"""Models that a release saved must open whole, give the same vectors, and train on.

Each archive in `released/` holds model directories made by the release that wrote that format,
with the output of its `export`, `vocab` and `info --json` for each.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from streamw2v import Vectors, Word2Vec
from tests.support.learning import counts, purity, topic_lines

MODELS = ["ns", "hs-phrases", "positions"]


@pytest.fixture(autouse=True)
def unpacked(tmp_path):
    with tarfile.open(Path(__file__).with_name("released") / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="tar")


def released_info(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_the_commands_give_what_the_release_gave(cli, tmp_path, name, saved_again):
    if saved_again:
        Word2Vec.load(tmp_path / name).save(tmp_path / name)
    cli("export", "now.bin", "--model", name)
    assert (tmp_path / "now.bin").read_bytes() == (tmp_path / f"{name}.bin").read_bytes()
    assert cli("vocab", "--model", name).stdout == (tmp_path / f"{name}.vocab").read_text()
    then, now = (
        released_info(tmp_path, name),
        json.loads(cli("info", "--json", "--model", name).stdout),
    )
    assert then["settings"].items() <= now["settings"].items()
    for key in ("positions", "tokens_read", "records_read", "tokens_trained", "vocabulary_size"):
        assert now[key] == then[key]


@pytest.mark.parametrize("name", MODELS)
def test_the_trainers_own_state_is_kept(tmp_path, name):
    old = max((tmp_path / name).glob("checkpoint-*"))
    Word2Vec.load(tmp_path / name).save(tmp_path / "copy")
    (new,) = (tmp_path / "copy").glob("checkpoint-*")
    # Only words with a row keep their spellings, which `words` has.
    for path in set(old.glob("*.npy")) - {old / "token_letters.npy"}:
        assert np.array_equal(np.load(path), np.load(new / path.name)), path.name


@pytest.mark.parametrize("name", MODELS)
def test_training_goes_on_in_the_same_coordinates(cli, tmp_path, name):
    old, lines = Vectors.load(tmp_path / f"{name}.bin"), topic_lines(500, ("cat", "sky"), seed=2)
    cli("train", "--model", name, "--threads", 1, stdin="\n".join(lines))
    new = Vectors.load(tmp_path / name)
    assert new.tokens_read == released_info(tmp_path, name)["tokens_read"] + 5000
    assert purity(new, ("cat", "car", "sea", "law", "sky")) > 0.95
    assert new.most_similar(old["seaa"], topn=1)[0][0].startswith("sea")


def test_sightings_from_before_the_upgrade_count(tmp_path):
    model = Word2Vec.load(tmp_path / "ns")
    assert "seldom" not in counts(model)
    assert counts(model.train(["catc seldom catd", "cate seldom catf"]))["seldom"] == 5


def test_phrases_are_still_joined(tmp_path):
    model = Word2Vec.load(tmp_path / "hs-phrases")
    before = counts(model)["new_york"]
    assert counts(model.train(["cata new york catb"]))["new_york"] == before + 1
    assert model.wv.terms("cata New York") == ["cata", "new_york"]


def test_a_mask_a_forgotten_word_and_a_files_position_hold(cli, tmp_path):
    with (tmp_path / "orders.log").open("a") as log:
        log.writelines(f"{line} hunter ORD-x\n" for line in topic_lines(20, seed=3))
    assert "Continuing" in cli("train", "orders.log", "--model", "positions").stderr
    model = Word2Vec.load(tmp_path / "positions")
    assert model.progress.records_read == 620
    assert counts(model)["<order>"] == 60
    assert "hunter" not in counts(model)
