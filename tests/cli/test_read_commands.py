import json
import os
import subprocess

import numpy as np
import pytest

from rigs import COMMAND
from rigs.handmade import packed, save_model
from streamw2v.cli.main import main
from streamw2v.store.word2vec_format import read_word2vec

WORDS = ["man", "woman", "king", "queen", "北京", "lonely"]
MATRIX = np.float32([[1, 0, 0], [0, 1, 0], [1, 0, 2], [0, 1, 2], [-1, -1, 0], [0, 0, 0]])


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "streamw2v-model"
    extra = {
        "outputs": -MATRIX,
        "replay": np.arange(9),
        "phrases": packed(["red_wine", "new_york"]),
        "phrase_counts": np.array([7, 9]),
        "phrase_scores": np.float32([150, 120.5]),
    }
    save_model(path, WORDS, MATRIX, [50, 60, 40, 40, 30, 2**33], extra=extra, phrases=True)
    return path


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """A command in this process, which is much quicker than `cli`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)

    def run(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr().out

    return run


def test_similar_needs_neither_numba_nor_a_utf8_locale(model, cli):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    done = cli("similar", "King!", "--json", env=env)
    assert [each["word"] for each in json.loads(done.stdout)] == ["queen", "man", "woman", "北京"]
    assert "numpy" in done.stderr and "numba" not in done.stderr


def test_queries_take_a_directory_or_a_word2vec_file(model, run, tmp_path):
    run("export v.bin")
    (tmp_path / "q.txt").write_text(": royal\nman king woman queen\nman king woman duchess\n")
    (tmp_path / "p.csv").write_text("king,queen,9\nking,man,5\nman,woman,1\nx,y,1\n")
    for option in ("", "--model v.bin"):
        assert run(f"similar king --top 1 {option}") == "queen\t0.8000\n"
        assert run(f"analogy man king woman {option}").startswith("queen\t")
        analogies, pairs = json.loads(run(f"evaluate q.txt p.csv --json {option}"))
        assert (analogies["accuracy"], analogies["sections"]["royal"]["coverage"]) == (1, 0.5)
        assert (pairs["spearman"], pairs["coverage"]) == (pytest.approx(1), 0.75)
    assert "accuracy 1.0000, coverage 50.0% (1 of 2)" in run("evaluate q.txt")


def test_every_command_reads_a_vector_file_in_another_codec(run, cli, tmp_path, caplog):
    vectors = "4 2\n男人 1.0 0.0\n女人 0.0 1.0\n国王 2.0 1.0\n女王 1.0 2.0\n"
    (tmp_path / "v.vec").write_text(vectors, "gbk")
    (tmp_path / "q.txt").write_text("男人 国王 女人 女王\n", "gbk")
    run("similar 国王 --model v.vec", status=1)
    assert "--encoding" in caplog.text
    run("similar 国王 --model v.vec --encoding nonesuch", status=2)
    options = "--model v.vec --encoding gbk"
    assert run(f"similar 国王 --top 1 {options}").startswith("男人\t")
    assert run(f"analogy 男人 国王 女人 {options}").startswith("女王\t")
    assert "accuracy 1.0000" in run(f"evaluate q.txt {options}")
    assert run(f"export - {options}") == vectors
    assert cli("embed", *options.split(), stdin="女人\n".encode("gbk")).stdout == "0.0 1.0\n"
    cli("train", "--init-from", "v.vec", "--encoding", "gbk", "q.txt")
    assert "国王" in run("vocab")


def test_raw_text_finds_the_words_of_a_vector_file(cli, tmp_path):
    (tmp_path / "v.vec").write_text("cat 1.0 0.0\n苹果 0.0 1.0\n", "utf-8")
    assert (
        cli("embed", "--model", "v.vec", stdin="Cat!\n我喜欢苹果\n").stdout == "1.0 0.0\n0.0 1.0\n"
    )


def test_a_dictionary_in_another_codec_is_refused(run, tmp_path, caplog):
    (tmp_path / "words.txt").write_text("cloud\n", "utf-16-le")
    assert main(["train", "--user-dict", "words.txt"]) != 0
    assert "words.txt is not UTF-8" in caplog.text


def test_vocab_phrases_and_info(model, run):
    assert run("vocab --top 4") == "lonely\t8589934592\nwoman\t60\nman\t50\nking\t40\n"
    assert run("phrases") == "new_york\t9\t120.5\nred_wine\t7\t150.0\n"
    info = json.loads(run("info --json"))
    expected = {"tokens_read": 1000, "records_read": 10, "records_skipped": 0, "format_version": 2}
    assert info.items() >= (expected | {"vocabulary_size": 6, "words_with_vectors": 5}).items()
    assert ["tokens_read:", "1000"] in [line.split() for line in run("info").splitlines()]


def test_info_describes_the_checkpoint_that_training_would_resume(model, run, caplog):
    save_model(model, WORDS, MATRIX, tokens_read=2000, extra={"replay": np.arange(9)})
    os.truncate(model / "checkpoint-00000002" / "replay.npy", 9)
    assert json.loads(run("info --json"))["tokens_read"] == 1000
    assert "damaged" in caplog.text


@pytest.mark.parametrize(
    ("words", "tokens", "cause"),
    [([], 0, "read no words"), ([], 9, "seen 5 times"), (["a"], 9, "another beside it")],
)
@pytest.mark.parametrize("line", ["similar a", "export v.bin", "embed", "evaluate q.txt"])
def test_a_model_with_no_vectors_says_why(tmp_path, run, caplog, line, words, tokens, cause):
    save_model(tmp_path / "m", words, np.zeros((len(words), 4)), tokens_read=tokens)
    run(f"{line} --model m", status=1)
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("similar kingg", 1, "did you mean 'king'"),
        ("vocab --model nowhere", 1, "no model in nowhere"),
        ("evaluate absent.txt", 1, "Cannot read absent.txt"),
        ("export nowhere/v.bin", 1, "Cannot write nowhere/v.bin"),
        ("export v.bin --min-count 3", 2, "is for synonyms"),
        ("export - --format npy", 2, "two files"),
        ("export synonyms.txt --min-similarity 7", 2, "from -1 to 1"),
        ("export v.bin --then false", 1, "--then exited with 1"),
    ],
)
def test_failures_name_their_cause(model, run, caplog, line, status, message):
    run(line, status)
    assert message in caplog.text


def test_export_options(model, run, tmp_path):
    assert run("export - --top 1") == "1 3\nwoman 0.0 1.0 0.0\n"
    run("export out.txt --output-vectors --top 2")
    np.testing.assert_array_equal(read_word2vec(tmp_path / "out.txt")[1], -MATRIX[[1, 0]])
    assert run("export - --format synonyms") == "king => king, queen\nqueen => queen, king\n"
    (tmp_path / "deny").write_bytes(b"\xef\xbb\xbfQueen\r\n")
    assert run("export - --format synonyms --deny deny") == ""


def test_embed_gives_a_line_for_each_line(model, cli):
    done = cli("embed", stdin="\ufeffMan\r\n\nwoman qqq")
    assert done.stdout == "1.0 0.0 0.0\n0.0 0.0 0.0\n0.0 1.0 0.0\n"
    assert "'qqq'" in done.stderr and "1 of 3 lines" in done.stderr
    assert "--encoding" in cli("embed", stdin="北京".encode("gbk"), status=1).stderr


def test_embed_answers_on_an_open_pipe(model):
    command = [*COMMAND, "embed", "--json", "--model", model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        os.write(process.stdin.fileno(), b"man qqq\n")
        assert json.loads(process.stdout.readline()) == {"vector": [1, 0, 0], "unknown": ["qqq"]}


def test_follow_exports_each_checkpoint_though_its_command_fails(model, tmp_path):
    then = 'echo $STREAMW2V_VERSION $(head -n 1 "$STREAMW2V_EXPORT"); exit 3'
    command = [*COMMAND, "export", "my $(file).txt", "--follow", "--then", then]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "1 5 3\n"
            save_model(model, WORDS[:2], MATRIX[:2])
            assert process.stdout.readline() == "2 2 3\n"
        finally:
            process.terminate()
    assert process.returncode == 0


def test_similar_and_embed_say_what_they_guessed(model, run, cli, caplog):
    assert run("similar womann --guess --top 1") == "woman\t1.0000\n"
    assert "guessed to mean 'woman'" in caplog.text
    assert json.loads(run("similar womann --guess --json"))[0]["guessed"] == {"womann": "woman"}
    run("similar qqq --guess", status=1)
    done = cli("embed", "--json", stdin="womann qqq\n")
    words = {"unknown": ["womann", "qqq"], "guessed": {"womann": "woman"}}
    assert json.loads(done.stdout) == {"vector": [0, 1, 0], **words}
    assert "'womann' (as 'woman')" in done.stderr and "left out: 1, such as 'qqq'" in done.stderr
    assert cli("embed", "--no-guess", stdin="womann\n").stdout == "0.0 0.0 0.0\n"


def test_export_with_spelling(tmp_path, run, caplog):
    save_model(
        tmp_path / "m", ["guitarist", "cat", "guitar"], [[1, 2], [0, 1], [1, 0]], [5, 9, 999]
    )
    rows = [line.split() for line in run("export - --model m --spelling").splitlines()[1:]]
    assert [row[0] for row in rows] == ["guitar", "cat", "guitarist"]
    assert rows[1][1:] == ["0.0", "1.0"] and float(rows[2][1]) > float(rows[2][2])
    run("export synonyms.txt --model m --spelling", status=2)
    assert "--spelling is not for synonyms" in caplog.text
