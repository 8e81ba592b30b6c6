import numpy as np

from streamw2v.text.splitter import split


def test_splitting_agrees_with_python_on_random_bytes():
    rng = np.random.default_rng(0)
    for length in (0, 1, 62, 63, 64, 65, 127, 128, 5000):
        weights = np.array([30, 30, 4, 4, 1, 1, 1]) / 71
        data = bytes(rng.choice(list(b"ab\xe4 \t\n\r"), length, p=weights).tolist())
        tokens = split(data)
        words, keys = data.split(), tokens.keys[tokens.keys != 0].tolist()
        assert tokens.total == len(words)
        assert len(set(zip(words, keys, strict=True))) == len(set(words)) == len(set(keys))
        assert len(tokens.keys) - tokens.total == sum(bool(s.split()) for s in data.splitlines())


def test_a_sentence_with_an_overlong_token_is_dropped_whole():
    tokens = split(b"a b\nc " + b"x" * 1025 + b" d\n" + b"y" * 1024)
    assert (tokens.total, tokens.dropped) == (3, 1)


def test_the_hash_never_changes():
    """Checkpoints hold keys, and forgotten words are known by nothing else."""
    assert split("word2vec 中文 a-token-of-more-than-16-bytes".encode()).keys.tolist() == [
        15474674466671948913,
        429862516757919440,
        4842835811563730995,
        0,
    ]


def test_text_of_nothing_but_the_shortest_sentences_is_split_whole():
    for lines in (1, 31, 32, 33, 97, 98, 10_000):
        tokens = split(b"a\n" * lines)
        assert tokens.keys.tolist() == split(b"a").keys.tolist() * lines
