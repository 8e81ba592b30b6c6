import zipfile
from base64 import b64decode

import numpy as np
import pytest

from rigs.handmade import numbered_words, packed, random_rows, save_model
from streamw2v.errors import Streamw2vError
from streamw2v.export.formats import export
from streamw2v.export.synonyms import SynonymOptions
from streamw2v.query import search
from streamw2v.store.output import replacing
from streamw2v.store.word2vec_format import read_word2vec


def read_npy(path):
    return path.with_suffix(".words.txt").read_text().splitlines(), np.load(path)


def read_projector(path):
    labels = path.with_suffix(".labels.tsv").read_text().splitlines()
    return labels, np.loadtxt(path, np.float32, delimiter="\t")


def read_lucene(path):
    with zipfile.ZipFile(path) as archive:
        header, *rows = (line.split(" ") for line in archive.read("syn0.txt").decode().splitlines())
    assert header == ["3", "16"]
    words = [b64decode(row[0].removeprefix("B64:")).decode() for row in rows]
    return words, np.float32([row[1:] for row in rows])


@pytest.mark.parametrize(
    ("name", "read"),
    [("v.bin", read_word2vec), ("v.txt", read_word2vec), ("v.npy", read_npy),
     ("v.tsv", read_projector), ("v.zip", read_lucene)],
)  # fmt: skip
def test_each_format_holds_the_published_vectors_in_order(tmp_path, name, read):
    matrix = random_rows(4)
    matrix[1] = 0
    vectors = save_model(tmp_path / "model", ["b", "lonely", "中国", "a"], matrix, [5, 6, 9, 5])
    assert export(vectors, tmp_path / name) == 3
    words, found = read(tmp_path / name)
    assert words == ["中国", "a", "b"]
    np.testing.assert_array_equal(found, matrix[[2, 3, 0]], strict=True)


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    target, link = tmp_path / "file", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with pytest.raises(Streamw2vError, match="No space"), replacing(link) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    with replacing(link) as file:
        file.write(b"new")
        file.flush()
        assert target.read_text() == "old"
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)
    assert sorted(tmp_path.iterdir()) == [target, link]


def rules(tmp_path, groups, options=None, **model):
    """The synonyms of a model in which the words of each group, and only they, are alike."""
    words = [word for group in groups for word in group]
    matrix = np.eye(len(groups))[[place for place, group in enumerate(groups) for _ in group]]
    vectors = save_model(tmp_path / "model", words, matrix, **model)
    export(vectors, tmp_path / "synonyms.txt", synonyms=options)
    return (tmp_path / "synonyms.txt").read_text().splitlines()


def test_synonyms_are_the_mutual_nearest_above_the_floor(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "BLOCK_SCORES", 5000)
    words = numbered_words(300)
    vectors = save_model(tmp_path / "model", words, random_rows(300, dim=8))
    peer = vectors.to_gensim()
    near = {w: [o for o, score in peer.most_similar(w, topn=3) if score >= 0.7] for w in words}
    mutual = {word: [other for other in near[word] if word in near[other]] for word in words}
    expected = [f"{word} => {', '.join([word, *mutual[word]])}" for word in words if mutual[word]]
    assert 100 < len(expected) < 300 and mutual != near
    export(vectors, tmp_path / "rules", "solr")
    assert (tmp_path / "rules").read_text().splitlines() == expected
    export(vectors, tmp_path / "rules", "opensearch", synonyms=SynonymOptions(max_rules=7))
    assert (tmp_path / "rules").read_text().splitlines() == expected[:7]


@pytest.mark.parametrize(
    "word",
    ["404", "3.5", "1990s", "seven", "<ip>", "blk_<num>", "the", "The", "的", "--", "bank_of_china",
     "state-of-the-art", "secret", "top_secret", "new_york", "a\u200bb"],
)  # fmt: skip
def test_unfit_words_are_on_neither_side(tmp_path, word):
    options = SynonymOptions(deny=["SECRET ", "New York", ""])
    found = rules(tmp_path, [["car", word, "auto"]], options)
    assert found == ["car => car, auto", "auto => auto, car"]


def test_rare_words_get_no_synonyms(tmp_path, caplog):
    assert rules(tmp_path, [["car", "auto"]], counts=[20, 19]) == []
    assert "--min-count" in caplog.text


def test_syntax_is_escaped_and_only_phrases_get_spaces(tmp_path):
    groups = [["#tag", "x,y"], ["x=>y", "x\\y"], ["new_york", "user_id"]]
    found = rules(tmp_path, groups, phrases=True, extra={"phrases": packed(["new_york"])})
    assert found[::2] == [
        r"\#tag => \#tag, x\,y",
        r"x\=>y => x\=>y, x\\y",
        "new york => new york, user_id",
    ]
