import numpy as np
import pytest

from rigs.handmade import numbered_words, packed, random_rows, save_model
from streamw2v.export.deny_list import read_deny_list
from streamw2v.export.formats import export
from streamw2v.export.synonyms import SynonymOptions
from streamw2v.query import nearest
from streamw2v.query.vectors import Vectors


def rules(tmp_path, groups, options=None, **model):
    """The synonyms of a model in which the words of each group, and only they, are alike."""
    words = [word for group in groups for word in group]
    matrix = np.eye(len(groups))[[place for place, group in enumerate(groups) for _ in group]]
    vectors = save_model(tmp_path / "model", words, matrix, **model)
    export(vectors, tmp_path / "synonyms.txt", synonyms=options)
    return (tmp_path / "synonyms.txt").read_text("utf-8").splitlines()


def test_synonyms_are_the_mutual_nearest_above_the_floor(tmp_path, monkeypatch):
    pytest.importorskip("gensim")
    monkeypatch.setattr(nearest, "BLOCK_SCORES", 5000)
    words = numbered_words(300)
    vectors = save_model(tmp_path / "model", words, random_rows(300, dim=8))
    peer = vectors.to_gensim()
    near = {w: [o for o, score in peer.most_similar(w, topn=3) if score >= 0.7] for w in words}
    mutual = {word: [other for other in near[word] if word in near[other]] for word in words}
    expected = [f"{word} => {', '.join([word, *mutual[word]])}" for word in words if mutual[word]]
    assert 100 < len(expected) < 300 and mutual != near
    export(vectors, tmp_path / "rules", "solr", synonyms=SynonymOptions(relatives=0))
    assert (tmp_path / "rules").read_text().splitlines() == expected
    options = SynonymOptions(max_rules=7, relatives=0)
    export(vectors, tmp_path / "rules", "opensearch", synonyms=options)
    assert (tmp_path / "rules").read_text().splitlines() == expected[:7]


@pytest.mark.parametrize(
    "word",
    ["404", "3.5", "1990s", "seven", "<ip>", "blk_<num>", "the", "The", "的", "--", "bank_of_china",
     "state-of-the-art", "secret", "top_secret", "new_york", "a\u200bb",
     "c++", "c#", ".net", "#tag", "$x", "dog,", "b+", "²"],
)  # fmt: skip
def test_unfit_words_are_on_neither_side(tmp_path, word):
    options = SynonymOptions(deny=["SECRET ", "New York", ""])
    found = rules(tmp_path, [["car", word, "auto"]], options)
    assert found == ["car => car, auto", "auto => auto, car"]


def test_forms_of_a_word_are_added_though_they_are_not_the_nearest(tmp_path):
    words = ["connect", "link", "connected", "connects", "connery"]
    matrix = [[1, 0, 0], [1, 0.1, 0], [0.65, 0.76, 0], [0.65, -0.76, 0], [0, 0, 1]]
    vectors = save_model(tmp_path / "model", words, matrix)
    for options, first in [
        (SynonymOptions(), "connect => connect, link, connected, connects"),
        (SynonymOptions(deny=["connected"]), "connect => connect, link, connects"),
        (SynonymOptions(relatives=0), "connect => connect, link"),
    ]:
        export(vectors, tmp_path / "synonyms.txt", synonyms=options)
        assert (tmp_path / "synonyms.txt").read_text().splitlines()[0] == first


def test_rare_words_get_no_synonyms(tmp_path, caplog):
    assert rules(tmp_path, [["car", "auto"]], counts=[20, 19]) == []
    assert "--min-count" in caplog.text


def test_syntax_is_escaped_and_only_phrases_get_spaces(tmp_path):
    groups = [["x#y", "x,y"], ["x=>y", "x\\y"], ["new_york", "user_id"]]
    found = rules(tmp_path, groups, phrases=True, extra={"phrases": packed(["new_york"])})
    assert found[::2] == [
        r"x#y => x#y, x\,y",
        r"x\=>y => x\=>y, x\\y",
        "new york => new york, user_id",
    ]


@pytest.mark.parametrize(
    ("word", "written"),
    [
        ("fussball", "fussball, fußball"),
        ("massstab", "massstab, maßstab"),
        ("flussstrasse", "flussstrasse, flussstraße, flußstrasse, flußstraße"),
        ("arbeitsstelle", "arbeitsstelle"),
        ("σεισμόσ", "σεισμόσ, σεισμός"),
        ("o'clock", "o'clock, o’clock"),
        ("น้\u0e4d\u0e32", "น้\u0e4d\u0e32, น้\u0e33"),
        ("wi-fi", "wi-fi"),
        ("हिन्दी", "हिन्दी"),
    ],
)
def test_a_folded_word_is_also_written_as_documents_have_it(tmp_path, word, written):
    found = rules(tmp_path, [[word, "word"]])
    assert found == [f"{written} => {written}, word", f"word => word, {written}"]


def test_no_spellings_are_added_to_english_or_to_exact_tokens(tmp_path):
    plain = ["class => class, lesson", "lesson => lesson, class"]
    groups = [["the"], ["class", "lesson"], ["und"]]
    assert rules(tmp_path, groups, counts=[9000, 60, 50, 20]) == plain
    assert "claß" in rules(tmp_path, groups, counts=[900, 60, 50, 20])[0]
    assert rules(tmp_path, groups[1:], tokenizer="whitespace") == plain


@pytest.mark.parametrize(
    ("word", "expected"),
    [("strasse", "strasse, straße => strasse, straße, weg"), ("straße", "straße => straße, weg")],
)
def test_a_small_vector_file_has_synonyms(tmp_path, word, expected):
    (tmp_path / "v.txt").write_text(f"{word} 1.0 0.0\nweg 1.0 0.1\n", "utf-8")
    export(Vectors.load(tmp_path / "v.txt"), tmp_path / "synonyms.txt")
    assert (tmp_path / "synonyms.txt").read_text("utf-8").splitlines()[0] == expected


def ruled_words(tmp_path, deny_list):
    (tmp_path / "deny").write_bytes(deny_list.encode())
    options = SynonymOptions(deny=read_deny_list(tmp_path / "deny"))
    words = ["cat", "car", "animal", "york", "new_york", "किताब", "猫"]
    groups = [list(pair) for pair in zip(words, numbered_words(7), strict=True)]
    found = rules(tmp_path, groups, options)
    return [word for word in words if any(rule.startswith(f"{word} =>") for rule in found)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffCat\r\n\r\n car \r\n猫",
        " | an animal list\ncat      | an animal\ncar 猫 | two\n",
        "# an animal list\ncat # an animal\n  # animal\ncar\n猫 // animal\n",
        "cat car 猫\n",
        '"cat","car";猫',
        "cat，car、猫",
        "cat|car|猫",
        "cat, car => 猫",
        "cat\t120\ncar\t80\n猫\t7\n",
        '{"initArgs": {"ignoreCase": true}, "managedList": ["cat", "car", "\\u732b"]}',
        "['cat', 'car',\n '猫']",
        "[\n|\n#\ncat\ncar\n猫\nक\n",
    ],
)
def test_deny_lists_as_people_have_them(tmp_path, text):
    assert ruled_words(tmp_path, text) == ["animal", "york", "new_york", "किताब"]


def test_a_denied_phrase_leaves_its_words_but_snowball_has_no_phrases(tmp_path):
    assert {"york", "new_york"} & {*ruled_words(tmp_path, "New York\n")} == {"york"}
    assert not {"york", "new_york"} & {*ruled_words(tmp_path, "new york | two words\n")}
