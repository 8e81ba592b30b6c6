"""Records a second from Kafka: `train --replay 0` beside a kafka-python loop that only polls.

Both are timed as whole processes, in turn, on one topic. The loop also times its polling alone.
"""

import argparse
import lzma
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from rigs.crashing import run, totals
from rigs.kafka_broker import Broker

PARTITIONS = 4
BARE_LOOP = """
import sys, time
from kafka import KafkaConsumer, TopicPartition

address, partitions, left = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
consumer = KafkaConsumer(
    bootstrap_servers=address, auto_offset_reset="earliest", enable_auto_commit=False,
    fetch_max_wait_ms=10,  # or the loop would idle whenever one partition ends before the others
)
consumer.assign([TopicPartition("text", number) for number in range(partitions)])
began = time.perf_counter()
while left:
    left -= sum(map(len, consumer.poll(100).values()))
print(time.perf_counter() - began)
"""


def messages(corpus):
    """The corpus, 20 tokens at a time."""
    with (lzma.open if corpus.suffix == ".xz" else open)(corpus, "rb") as lines:
        words = (word for line in lines for word in line.split())
        while message := b" ".join(islice(words, 20)):
            yield message


def timed(function, *arguments):
    began = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - began, result


def compare(address, records, rounds, model):
    loop = [sys.executable, "-c", BARE_LOOP, address, str(PARTITIONS), str(records)]
    train = ["train", "--kafka", address, "--topic", "text", "--until-end", "--replay", 0]
    seconds = {"bare loop, polling alone": [], "bare loop": [], "streamw2v train": []}
    for number in range(rounds):
        whole, polling = timed(subprocess.check_output, loop)
        seconds["bare loop, polling alone"].append(float(polling))
        seconds["bare loop"].append(whole)
        seconds["streamw2v train"].append(timed(run, *train, "--model", model / str(number))[0])
        assert totals(model / str(number))[1] == records
    rates = {name: records / statistics.median(times) for name, times in seconds.items()}
    for name, rate in rates.items():
        share = rates["streamw2v train"] / rate
        print(f"{name:26}{rate:10,.0f} records/s   train is at {share:.0%} of this")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("../shared/data/wikipedia.txt.xz"))
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    values = list(islice(messages(args.corpus), args.records))
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as broker:
        broker.create("text", PARTITIONS)
        for first in range(0, len(values), 50_000):
            broker.send("text", values[first : first + 50_000], range(PARTITIONS))
        sample = Path(scratch, "sample.txt")
        sample.write_bytes(b"\n".join(values[:20_000]))
        run("train", sample, "--replay", 0, "--model", Path(scratch, "warm"))  # compiles
        print(f"{len(values):,} records of 20 tokens; medians of {args.rounds} alternating runs")
        compare(broker.address, len(values), args.rounds, Path(scratch))


if __name__ == "__main__":
    main()
