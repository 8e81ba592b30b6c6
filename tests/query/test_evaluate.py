import numpy as np
import pytest

from rigs.handmade import numbered_words, random_rows, save_model
from streamw2v.errors import Streamw2vError
from streamw2v.query import nearest
from streamw2v.query.evaluate import Evaluator
from streamw2v.query.questions import read_questions

PAIRS = "tiger\tcat\t7.35\nbook\tpaper\t-7\nsun\tmoon\t0.5\n"
ANALOGIES = ": family\nboy girl man woman\n: one, two\na b c d\n"


def read(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    return read_questions(tmp_path / "file")


@pytest.mark.parametrize("top", [1000, 100])
def test_scores_agree_with_gensim(tmp_path, monkeypatch, top):
    monkeypatch.setattr(nearest, "BLOCK_SCORES", 5000)
    rng = np.random.default_rng(0)
    stems, base = numbered_words(60), random_rows(60)
    words = [*stems, *(stem + "s" for stem in stems), *(stem.title() for stem in stems[:30])]
    matrix = np.vstack([base, base + 0.5, base[:30]]) + 0.6 * random_rows(150, seed=1)
    vectors = save_model(tmp_path / "model", words, matrix, rng.permutation(150) + 1)
    asked = rng.choice([*stems, "absent"], (400, 2))
    lines = [f"{a.upper()} {a}s {b} {b}s\n" for a, b in asked if a != b]
    (tmp_path / "q").write_text("".join([": x\n", *lines[:150], ": y\n", *lines[150:]]))
    (tmp_path / "p").write_text("".join(f"{a}\t{b}S\t{rng.integers(9)}\n" for a, b in asked))
    pytest.importorskip("gensim")
    evaluator, peer = Evaluator(vectors, top), vectors.to_gensim()

    ours = evaluator.evaluate(tmp_path / "q")
    score, sections = peer.evaluate_word_analogies(tmp_path / "q", restrict_vocab=top)
    assert 0.1 < ours.overall.accuracy == score < 0.9
    for section, theirs in zip(ours.sections.values(), sections[:-1], strict=True):
        assert section.correct == len(theirs["correct"])
        assert section.covered == len(theirs["correct"] + theirs["incorrect"]) < section.total

    ours = evaluator.evaluate(tmp_path / "p")
    pearson, spearman, missing = peer.evaluate_word_pairs(tmp_path / "p", restrict_vocab=top)
    assert (ours.pearson, ours.spearman) == pytest.approx((pearson[0], spearman[0]), abs=1e-4)
    assert 100 - 100 * ours.covered / ours.total == pytest.approx(missing)


def test_no_coverage_gives_no_score(tmp_path):
    evaluator = Evaluator(save_model(tmp_path / "model", ["x", "y"], random_rows(2)))
    analogies, pairs = read(tmp_path, ANALOGIES)[0], read(tmp_path, PAIRS)[1]
    assert evaluator.analogies(analogies).overall.accuracy is None
    assert evaluator.similarities(pairs) == (None, None, 0, 3)


@pytest.mark.parametrize(
    "text",
    [
        PAIRS,
        PAIRS.replace("\t", "，").replace("7", "７"),
        "\ufeff" + PAIRS.replace("\n", "\r\n"),
        PAIRS.replace("\n", "\r").replace("\t", "   "),
        "# a comment\n\nWord 1,Word 2,Human (mean)\n" + PAIRS.replace("\t", ", ") + ",,\n",
        "sep=;\nOur ratings;;\n" + PAIRS.replace("\t", ";").replace(".", ","),
        PAIRS.replace("\t", " ").replace(".", ","),
        PAIRS.replace("-", "\u2212"),
        "Our word ratings\nMot un, Mot deux, Note\n" + PAIRS.replace("\t", ", "),
        '"tiger","cat","7,35"\n"book","paper","-7"\n"sun","moon","0,5"',
        ",w1,w2,POS,score,sd\n0,tiger,cat,N,7.35,1\n1,book,paper,N,-7,1\n2,sun,moon,N,.5,2\n",
    ],
)
def test_pairs_as_people_save_them(tmp_path, text):
    expected = [("tiger", "cat", 7.35), ("book", "paper", -7), ("sun", "moon", 0.5)]
    assert read(tmp_path, text) == ([], expected)


@pytest.mark.parametrize(
    "text",
    [
        ANALOGIES,
        "A title of four\n" + ANALOGIES.replace(" ", "\t").replace(",\t", ", "),
        ANALOGIES.replace(": ", ":"),
        ': family,,,\nboy,girl,man,woman\n": one, two",,,\na,b,c,d\n',
    ],
)
def test_analogies_as_people_save_them(tmp_path, text):
    expected = [("family", ["boy", "girl", "man", "woman"]), ("one, two", list("abcd"))]
    assert read(tmp_path, text) == (expected, [])


def table(header, row):
    """The three pairs under a header. In `row`, {n} is the row's number and {r} a rating."""
    pairs = [line.split("\t") for line in PAIRS.splitlines()]
    rows = [row.format(n=n, a=a, b=b, s=s, r=n * n + 2) for n, (a, b, s) in enumerate(pairs)]
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize(
    "text",
    [
        table("Word1,Word2,r1,r2,Average", "{a},{b},{r},{r}.5,{s}"),
        table("Word 1,Word 2,Human (mean),1,2,3", "{a},{b},{s},{r},8.5,{r}"),
        table("word1\tword2\tPOS\tSimLex999\tSimAssoc333\tSD(SimLex)", "{a}\t{b}\tN\t{s}\t1\t.4"),
        table("", "{a}\t{b}\t{s}\t{r}\t{r}\t{r}").replace("\t6\n", "\n"),
        table(",word1,word2,similarity", "{n},{a},{b},{s}") + "3,,,\n",
        table("similarity,word2,word1,", "{s},{b},{a},{n}"),
        table(",similarity,word1,word2,relation", "{r},{s},{a},{b},none"),
        table("#,word1,word2,mean_frequency,score", "{n},{a},{b},{r},{s}"),
        table("# w1;w2;sd;score", "{a};{b};{r};{s}"),
        table('"word1" "word2" "score"', '"{n}" "{a}" "{b}" {s}'),
        table("ID,left,right,POS,judgement", "{r},{a},{b},N,{s}"),
        table("source,target,votes,score", "{a},{b},{r},{s}"),
        table("序号,词1,词2,标准差,相似度", "{n},{a},{b},{r},{s}"),
        table(",0,1,2", "{n},{a},{b},{s}"),
        table("", "{n} {a} {b} {s}"),
        table("word1,word2,score", "{a},{b},{s}") + "word1,word2,score\n",
    ],
)
def test_the_columns_of_a_table_are_found(tmp_path, text):
    assert read(tmp_path, text) == read(tmp_path, PAIRS)


@pytest.mark.parametrize(
    ("text", "section"),
    [
        (",type,word1,word2,word3,target\n0,family,boy,girl,man,woman\n", "family"),
        ("answer;c;b;a;difficulty\nwoman;man;girl;boy;0,5\n", ""),
        ("a b c d\nboy girl man woman\n", ""),
        ("word1,word2,word3,word4\n: family\nboy,girl,man,woman\n", "family"),
    ],
)
def test_analogies_go_by_the_header(tmp_path, text, section):
    assert read(tmp_path, text) == ([(section, ["boy", "girl", "man", "woman"])], [])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (table("word1,word2,r1,r2", "{a},{b},{r},{s}"), "'word1', 'word2', 'r1', 'r2'"),
        (table("w1,w2,similarity,relatedness", "{a},{b},{s},{r}"), "'similarity', 'relatedness'"),
        (table("group,left,right,score", "x,{a},{b},{s}"), "'group', 'left', 'right'"),
        (table(",word1,word2", "{n},{a},{b}"), "'', 'word1', 'word2'"),
        (table("", "{a},{b},{r},{r},{s}"), "no header, and starts with 'tiger', 'cat', '2'"),
        (table("", "{a},{b},{s},0.{r}"), "no header"),
        (table("", "{n},kind,{a},{b},{a},{b}"), "no header"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_columns(tmp_path, text, named):
    with pytest.raises(Streamw2vError, match=f"Cannot tell which columns.*{named}.*word1"):
        read(tmp_path, text)


def test_words_may_be_numbers_or_phrases(tmp_path):
    assert read(tmp_path, "17,42,0.5\n")[1] == [("17", "42", 0.5)]
    assert read(tmp_path, "A1,B2,3\n1,2,4\n2,7,5\n")[1][::2] == [("A1", "B2", 3), ("2", "7", 5)]
    assert read(tmp_path, "score,item1,item2\n1,17,42\n")[1] == [("17", "42", 1)]
    assert read(tmp_path, "new york,big apple,9\n")[1] == [("new york", "big apple", 9)]
    assert read(tmp_path, ": ids\n1 2 3 4\n")[0] == [("ids", list("1234"))]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no questions"),
        ("tiger\t\t7\n", "holds no questions"),
        (PAIRS + "a\tb\tn/a\n", ":4 is not two words and a score"),
        (PAIRS + "a\t\t3\n", ":4 is not two words"),
        (PAIRS.replace("\t", ",") + "a,b,7,5\n", ":4 is not two words"),
        ("tea\tmilk\tNaN\n" + PAIRS, ":1 is not two words"),
        ("word1,word2,score\na,b,7,5\nc,d,6,5\n", ":2 is not two words"),
        (ANALOGIES + "a b c d e\n", ":5 is not four words"),
        (ANALOGIES + "a b c\n", ":5 is not four words"),
        (PAIRS + "a" * 200_000, ":4 is too long"),
    ],
    ids=range(10),
)
def test_a_bad_line_is_named(tmp_path, text, message):
    with pytest.raises(Streamw2vError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize("codec", ["gbk", "utf-16", "utf-16-le"])
def test_another_codec_must_be_named(tmp_path, codec):
    (tmp_path / "file").write_text("一\t二\t5\n", codec)
    with pytest.raises(Streamw2vError, match="--encoding"):
        read_questions(tmp_path / "file")
    assert read_questions(tmp_path / "file", codec)[1] == [("一", "二", 5)]
