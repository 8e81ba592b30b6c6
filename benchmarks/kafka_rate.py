"""Records a second from Kafka: `train --replay 0`, beside a pipe and loops that only read.

All are timed as whole processes, in turn, on the same records.
"""

import argparse
import lzma
import statistics
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

from confluent_kafka import Producer

from harness import timed
from rigs import COMMAND
from rigs.crashing import run, totals
from rigs.kafka_broker import Broker

PARTITIONS = 4
ARGUMENTS = """
import sys
address, partitions, left = sys.argv[1], range(int(sys.argv[2])), int(sys.argv[3])
"""
# Each has a short fetch wait, or it would idle whenever one partition ends before the others.
READ_LOOPS = {
    "librdkafka": """
from confluent_kafka import Consumer, TopicPartition

consumer = Consumer({
    "bootstrap.servers": address, "group.id": "unused", "enable.auto.commit": False,
    "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 1,
})
consumer.assign([TopicPartition("text", number, 0) for number in partitions])
while left:
    left -= len(consumer.consume(min(left, 1000), 0.1))
""",
    "kafka-python": """
from kafka import KafkaConsumer, TopicPartition

consumer = KafkaConsumer(
    bootstrap_servers=address, auto_offset_reset="earliest", enable_auto_commit=False,
    fetch_max_wait_ms=10,
)
consumer.assign([TopicPartition("text", number) for number in partitions])
while left:
    left -= sum(map(len, consumer.poll(100).values()))
""",
}


def messages(corpus, length):
    with (lzma.open if corpus.suffix == ".xz" else open)(corpus, "rb") as lines:
        words = (word for line in lines for word in line.split())
        while message := b" ".join(islice(words, length)):
            yield message


def fill(broker, values, codec):
    broker.create("text", PARTITIONS)
    producer = Producer({"bootstrap.servers": broker.address, "compression.type": codec})
    for number, value in enumerate(values):
        producer.produce("text", value, partition=number % PARTITIONS)
        if number % 50_000 == 0:
            producer.flush()
    producer.flush()


def from_pipe(text, model):
    with subprocess.Popen(["cat", text], stdout=subprocess.PIPE) as cat:
        train = [*COMMAND, "train", "--replay", "0", "--model", model]
        subprocess.run(train, stdin=cat.stdout, capture_output=True, check=True)


def compare(address, text, records, args):
    train = ["train", "--kafka", address, "--topic", "text", "--until-end", "--replay", 0]
    run(*train, "--model", text.with_name("warm"))  # compiles
    seconds = {}
    for number in range(args.rounds):
        kafka, pipe = text.with_name(f"kafka-{number}"), text.with_name(f"pipe-{number}")
        seconds.setdefault("train from Kafka", []).append(timed(run, *train, "--model", kafka))
        seconds.setdefault("train from a pipe", []).append(timed(from_pipe, text, pipe))
        for name in args.loops:
            loop = [sys.executable, "-c", ARGUMENTS + READ_LOOPS[name]]
            loop += [address, str(PARTITIONS), str(records)]
            seconds.setdefault(f"{name}, reading only", []).append(
                timed(subprocess.check_call, loop)
            )
    assert totals(kafka)[:2] == totals(pipe)[:2]
    rates = {name: records / statistics.median(times) for name, times in seconds.items()}
    for name, rate in rates.items():
        share = rates["train from Kafka"] / rate
        print(f"{name:28}{rate:10,.0f} records/s   Kafka is at {share:.0%} of this")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--corpus", type=Path, default=Path("../shared/data/wikipedia.txt.xz"))
    add("--records", type=int, default=5_000_000, help="at most")
    add("--words", type=int, default=4, help="in each record")
    add("--codec", choices=["none", "gzip", "snappy", "lz4", "zstd"], default="none")
    add("--loops", nargs="*", choices=READ_LOOPS, default=["librdkafka"])
    add("--rounds", type=int, default=3)
    args = parser.parse_args()

    values = list(islice(messages(args.corpus, args.words), args.records))
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as broker:
        fill(broker, values, args.codec)
        text = Path(scratch, "records.txt")
        text.write_bytes(b"\n".join(values))
        print(f"{len(values):,} records of {args.words} words; medians of {args.rounds} runs")
        compare(broker.address, text, len(values), args)


if __name__ == "__main__":
    main()
