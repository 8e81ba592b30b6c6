"""fastText's skip-gram, with its defaults, as a whole process: fasttext_peer.py CORPUS OUT.bin

It writes the vocabulary's vectors in the word2vec format, and its own model to OUT.fasttext.
"""

import sys
from pathlib import Path

import fasttext

corpus, out = sys.argv[1], Path(sys.argv[2])
model = fasttext.train_unsupervised(corpus, "skipgram", thread=2, verbose=0)
model.save_model(str(out.with_suffix(".fasttext")))
with out.open("wb") as file:
    file.write(f"{len(model.words)} {model.dim}\n".encode())
    for word in model.words:
        file.write(word.encode() + b" " + model[word].tobytes() + b"\n")
