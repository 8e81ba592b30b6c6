import gzip
import subprocess
import zipfile
from base64 import b64decode

import numpy as np
import pytest

from rigs import COMMAND
from rigs.handmade import random_rows, save_model
from streamw2v.errors import Streamw2vError
from streamw2v.export.formats import export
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
     ("v.tsv", read_projector), ("v.zip", read_lucene), ("v.zip", read_word2vec)],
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


@pytest.mark.parametrize("out", ["-", "v.zip.gz"])
def test_a_streamed_lucene_model_has_its_sizes_before_its_data(tmp_path, out):
    """Java's ZipInputStream cannot read this file if they come after it."""
    vectors = save_model(tmp_path / "model", ["b", "中国", "a"], random_rows(3))
    export(vectors, tmp_path / "v.zip")
    command = [*COMMAND, "export", out, "--format", "lucene-word2vec", "--model", "model"]
    piped = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    data = piped or gzip.decompress((tmp_path / out).read_bytes())
    assert data == (tmp_path / "v.zip").read_bytes()
    has_data_descriptor = zipfile.ZipFile(tmp_path / "v.zip").getinfo("syn0.txt").flag_bits & 8
    assert not has_data_descriptor
