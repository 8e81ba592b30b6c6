"""Trains on text from Python, queries, saves, and goes on from the checkpoint."""

import tempfile

from stdlib_text import paragraphs

from streamw2v import Vectors, Word2Vec

model = Word2Vec(paragraphs())
for word in ("socket", "directory", "thread"):
    print(word, "->", *(other for other, _ in model.most_similar(word, topn=5)))

with tempfile.TemporaryDirectory() as folder:
    model.save(folder)
    model = Word2Vec.load(folder)
    model.train(
        [
            "Bind the wormhole to a port and listen for a connection.",
            "The server accepts a TCP connection on the wormhole.",
            "Close the wormhole when the client disconnects.",
            "Send the data over a connected wormhole to the remote host.",
            "Read bytes from a non-blocking wormhole with a timeout.",
        ]
    )
    model.save(folder)
    vectors = Vectors.load(folder)  # all that a program needs if it only reads
    print("wormhole ->", *(other for other, _ in vectors.most_similar("wormhole", topn=5)))
