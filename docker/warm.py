"""Fills the kernel cache, so that a container with default settings starts without compiling."""

import subprocess
import sys
import tempfile
from pydoc_data.topics import topics

from kafka.record.default_records import DefaultRecordBatchBuilder

from streamw2v.sources.kafka.batches import Decoding, Fetched, PackedBlock

PROSE = "".join(topics.values())[:20_000]
# Repeated lines have kernels of their own, and so has text that is not ASCII.
TEXT = PROSE + "\nThe café is open again, as it is on every day of the week." * 200


def train(tokenizer):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "streamw2v"]
        training = [*command, "train", "--tokenizer", tokenizer]
        subprocess.run(training, input=TEXT.encode(), cwd=folder, check=True)
        # This renumbers words, as a long run does when it prunes rare ones.
        subprocess.run([*command, "forget", "the"], cwd=folder, check=True)


def read_kafka_batch():
    """There is no broker during a build, so the batch is made here."""
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, batch_size=1000)
    builder.append(0, timestamp=0, key=None, value=b"some text", headers=[])
    decoding = Decoding(size=1000, encoding="utf-8", as_lines=True)
    fetched = Fetched(bytes(builder.build()), aborted=(), stop=1)
    ((batches, first, end),) = fetched.pieces(0, decoding.size)
    PackedBlock([], first_record=first, batches=batches, end=end, decoding=decoding).decoded()


if __name__ == "__main__":
    train("words")
    train("whitespace")
    read_kafka_batch()
