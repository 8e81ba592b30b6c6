"""Some zstd libraries end a cut-off file quietly, which would lose the rest of it unnoticed."""

import zstandard


def test_a_cut_off_zstd_file_is_not_taken_for_a_whole_one(cli, tmp_path):
    archive = zstandard.compress(b"".join(b"line %d\n" % number for number in range(50_000)))
    (tmp_path / "a.zst").write_bytes(archive[:-100])
    assert "a.zst cannot be read to its end" in cli("tokens", "a.zst", status=1).stderr
