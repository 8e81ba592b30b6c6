"""Times the commands that read a model, beside gensim where it has the feature.

    python benchmarks/queries.py --words 100000
    python benchmarks/queries.py --words 1000000 search similar export-binary

The model is random vectors with Zipf's counts: none of these times depends on what they mean.
Each time is a whole process's, except that those of CALLS are of one call in Python.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from streamw2v import KeyedVectors
from streamw2v.arrays import lengths
from streamw2v.export.formats import export
from streamw2v.query.vectors import Vectors
from streamw2v.settings import Settings
from streamw2v.store.writer import ModelWriter

QUESTIONS = 5000
LINES = 50_000

NATIVE = "K.load('model.kv', mmap='r')"
# Each task's command, and gensim's way to do the same.
TASKS = {
    "similar": ("similar {word}", NATIVE + ".most_similar('{word}')"),
    "guess": ("similar {word}x --guess", None),
    "expand": ("expand {word}", None),
    "vocab": ("vocab", None),
    "info": ("info", None),
    "embed": (
        "embed",
        f"k = {NATIVE}\nfor line in open('lines'): print(*k.get_mean_vector(line.split()))",
    ),
    "embed-file": ("embed --model in.bin", None),
    "evaluate": ("evaluate questions", NATIVE + ".evaluate_word_analogies('questions')"),
    "export-binary": ("export out.bin", NATIVE + ".save_word2vec_format('out.bin', binary=True)"),
    "export-text": ("export out.txt", NATIVE + ".save_word2vec_format('out.txt')"),
    "export-npy": ("export out.npy", None),
    "export-projector": ("export out.tsv", None),
    "export-lucene": ("export out.zip", None),
    "export-spelling": ("export out.bin --spelling", None),
    "export-synonyms": ("export synonyms.txt --min-similarity 0.3", None),
    "read-binary": (
        "similar {word} --model in.bin",
        "K.load_word2vec_format('in.bin', binary=True).most_similar('{word}')",
    ),
    "read-text": (
        "similar {word} --model in.txt",
        "K.load_word2vec_format('in.txt').most_similar('{word}')",
    ),
}


def key_error(vectors, word):
    with suppress(KeyError):
        vectors[word + "x"]


# Each with whether gensim's vectors have the call too.
CALLS = {
    "search": (lambda vectors, word: vectors.most_similar(word), True),
    "cosmul": (lambda vectors, word: vectors.most_similar_cosmul([word, word], [word]), True),
    "key-error": (key_error, True),
    "next": (lambda vectors, word: vectors.next([word] * 5), False),
}


def make_model(folder, size, dim):
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (size, 11), np.uint8)
    letters[:, -1] = ord("\n")
    matrix = rng.standard_normal((size, dim), np.float32)
    manifest = {
        "settings": asdict(Settings(dim=dim)),
        "progress": {},
        "vocabulary_size": size,
        "positions": {},
        "drift": None,
    }
    arrays = {
        "words": letters.ravel(),
        "counts": rng.permutation(20 * size // np.arange(1, size + 1)),
        "vectors": matrix,
        "outputs": matrix[::-1],
        "norms": lengths(matrix),
        "admitted_at": np.zeros(size, np.int64),
    }
    with ModelWriter(folder / "streamw2v-model") as writer:
        writer.save(manifest, arrays)
    vectors = Vectors.load(folder / "streamw2v-model")
    frequent = [vectors.words[row] for row in vectors.ranked_rows(10_000)]
    for name, shape in ("lines", (LINES, 10)), ("questions", (QUESTIONS, 4)):
        lines = [" ".join(line) for line in rng.choice(frequent, shape).tolist()]
        (folder / name).write_text("\n".join([": all", *lines, ""]))
    return vectors


def median_seconds(calls, repeats):
    """The calls alternate, so that a busy moment on the machine slows them all."""
    seconds = [[] for _ in calls]
    for _ in range(repeats):
        for call, times in zip(calls, seconds, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds]


def process(folder, *arguments):
    def run():
        with (folder / "lines").open() as lines:
            done = subprocess.run(
                [sys.executable, *arguments],
                cwd=folder, stdin=lines, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
            )  # fmt: skip
        if done.returncode:
            sys.exit(done.stderr.decode())

    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", help=f"of {', '.join(CALLS | TASKS)} (default: all)")
    parser.add_argument("--words", type=int, default=100_000)
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--no-gensim", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        vectors = make_model(folder, args.words, args.dim)
        word = vectors.words[-1]
        peer = None if args.no_gensim else vectors.to_gensim()
        if peer:
            peer.save(str(folder / "model.kv"))
        print(f"{args.words:,} words, {args.dim} dimensions; seconds for streamw2v, then gensim")
        for task in args.tasks or CALLS | TASKS:
            if task in CALLS:
                call, has_peer = CALLS[task]
                models = [KeyedVectors(vectors), *([peer] if peer and has_peer else [])]
                calls = [partial(call, model, word) for model in models]
            else:
                ours, theirs = TASKS[task]
                if "--model" in ours:
                    export(vectors, folder / ours.split()[-1])
                calls = [process(folder, "-m", "streamw2v", *ours.format(word=word).split())]
                if peer and theirs:
                    start = "from gensim.models import KeyedVectors as K\n"
                    calls.append(process(folder, "-c", start + theirs.format(word=word)))
            seconds = median_seconds(calls, 101 if task in CALLS else args.repeats)
            print(f"{task:<18}", *(f"{each:>9.3g}" for each in seconds), flush=True)


if __name__ == "__main__":
    main()
