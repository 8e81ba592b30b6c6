from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from tests.support import read_by_gensim
from tests.support.learning import purity, topic_lines

LINES = topic_lines(3000)


@pytest.fixture
def word2vec(cli, tmp_path):
    (tmp_path / "corpus.txt").write_text("\n".join([*LINES, "北京 大学 北京"]) + "\n")
    return lambda flags, **how: cli("word2vec", "-train", "corpus.txt", *flags.split(), **how)


def test_the_usual_command_line_works_as_it_stands(word2vec, tmp_path):
    word2vec(
        "-min-count 1 -output out.bin -cbow 0 -size 100 -window 7 -negative 0 -hs 1 -binary 1 "
        "-iter 50 -threads 20"
    )
    vectors = read_by_gensim(tmp_path / "out.bin", binary=True)
    assert vectors.index_to_key[0] == "</s>"
    assert vectors.index_to_key[-2:] == ["北京", "大学"]
    assert purity(vectors) > 0.95


@pytest.mark.parametrize("flags", ["", "-hs 1 -negative 5"])
def test_the_defaults_write_text(word2vec, tmp_path, flags):
    word2vec(f"-output out.txt {flags}")
    vectors = read_by_gensim(tmp_path / "out.txt")
    assert vectors.vectors.shape == (49, 100)
    assert purity(vectors) > 0.95


def test_classes_group_words_by_topic(word2vec, tmp_path):
    word2vec("-output out.txt -classes 8 -iter 20")
    pairs = [line.split() for line in (tmp_path / "out.txt").read_text().splitlines()[1:]]
    assert len(pairs) == 48
    assert len({(word[:3], group) for word, group in pairs}) == len({group for _, group in pairs})


def test_a_saved_vocabulary_can_be_edited_and_read(word2vec, tmp_path):
    word2vec("-save-vocab vocab.txt")
    saved = (tmp_path / "vocab.txt").read_text().splitlines()
    assert saved[0] == "</s> 3001"
    assert sorted(saved[1:]) == sorted(
        f"{w} {n}" for w, n in Counter(" ".join(LINES).split()).items()
    )
    (tmp_path / "vocab.txt").write_text(
        "\r\n".join(s for s in saved if s[:3] != "law"), "utf-8-sig"
    )
    word2vec("-read-vocab vocab.txt -output out.txt")
    vectors = read_by_gensim(tmp_path / "out.txt")
    assert len(vectors) == 37
    assert purity(vectors, ("cat", "sea")) > 0.95
    assert "Line 1" in word2vec("-read-vocab corpus.txt -output out.txt", status=1).stderr


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ("-output o -negative 0", 2, "-hs 1"),
        ("-output o -size 0", 2, "-size"),
        ("-output corpus.txt", 2, "training file"),
        ("-output no/o", 1, "folder"),
        ("-output o -min-count 9999", 1, "-min-count"),
    ],
)
def test_mistakes_are_named(word2vec, flags, status, cause):
    assert cause in word2vec(flags, status=status).stderr


def test_word2phrase_joins_exactly_the_pairs_of_the_formula(cli, tmp_path):
    rng = np.random.default_rng(0)
    starts = rng.integers(0, 300, (4000, 4))
    lines = [[f"w{s + k}" for s in row for k in range(1 + s % 3)] for row in starts.tolist()]
    words = Counter(word for line in lines for word in line)
    pairs = Counter(pair for line in lines for pair in pairwise(line))
    expected = []
    for line in lines:
        out, joined = line[0], False
        for a, b in pairwise(line):
            score = (pairs[a, b] - 5) / words[a] / words[b] * words.total()
            joined = not joined and min(words[a], words[b]) >= 5 and score > 100
            out += ("_" if joined else " ") + b
        expected.append(out.split())
    (tmp_path / "in").write_text("".join(" \t".join(line) + "\n" for line in lines))
    cli("word2phrase", "-train", "in", "-output", "out")
    assert [line.split() for line in (tmp_path / "out").read_text().splitlines()] == expected
    assert 0.1 < np.mean(["_" in word for line in expected for word in line]) < 0.9


def test_another_encoding_can_be_named(cli, tmp_path):
    (tmp_path / "in").write_text("北京 大学\n" * 10, "gbk")
    command = "word2phrase", "-train", "in", "-output", "out", "-threshold", 0.5
    assert "--encoding" in cli(*command, status=1).stderr
    cli(*command, "--encoding", "gbk")
    assert (tmp_path / "out").read_text("utf-8") == "北京_大学\n" * 10


def test_the_rate_falls_over_the_file_whatever_a_vocabulary_counts(word2vec, tmp_path):
    (tmp_path / "vocab.txt").write_text("".join(f"{w} 5\n" for w in set(" ".join(LINES).split())))
    word2vec("-read-vocab vocab.txt -output out.txt")
    assert purity(read_by_gensim(tmp_path / "out.txt")) > 0.95
