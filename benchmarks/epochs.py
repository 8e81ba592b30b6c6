"""The same amount of training as passes and as replay, on all of Wikipedia's text or an eighth."""

from functools import partial
from itertools import islice

import numpy as np

from harness import SHARED, row, run_parts, unpacked
from streamw2v import Word2Vec

PAIRS = ("wordsim353", "simlex999", "men3000", "rw2034")


def score(model):
    """The mean of analogy accuracy and four rank correlations, over the 30,000 commonest words."""
    evaluate = partial(model.evaluate, top=30_000)
    folder = SHARED / "data" / "eval"
    scores = [evaluate(folder / f"{name}.tsv").spearman for name in PAIRS]
    return f"{np.mean([evaluate(folder / 'questions-words.txt').overall.accuracy, *scores]):.3f}"


def compare(lines, all_epochs, folder, _):
    with unpacked("wikipedia.txt", folder).open(encoding="utf-8") as file:
        texts = list(islice(file, lines))
    row("epochs", "a list: passes", "a generator: replay")
    for epochs in all_epochs:
        train = partial(Word2Vec, tokenizer="whitespace", epochs=epochs)
        row(epochs, score(train(texts)), score(train(iter(texts))))


if __name__ == "__main__":
    parts = {"eighth": partial(compare, 32_000, (5, 20)), "all": partial(compare, None, (5,))}
    run_parts(parts, __doc__)
