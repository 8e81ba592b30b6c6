"""Reads a Kafka source without training."""

import time

from rigs.kafka_broker import missing_tools
from streamw2v.sources.kafka.source import KafkaSource
from tests.support import lacking


def need_kafka():
    if missing := missing_tools():
        lacking(f"{' and '.join(missing)} to run Kafka")


class Run:
    """Reads a source as the trainer does, keeping values and merging positions."""

    def __init__(self, address, topics, positions=None, size=10_000, **options):
        self.source = KafkaSource(address, topics.split(","), **options)
        self.positions = {} if positions is None else positions
        self.values, self.skipped = [], 0
        self._merge(self.source.start(dict(self.positions)))
        self.blocks = self.source.blocks(size)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.source.close()

    def until(self, done=lambda: False):
        deadline = time.monotonic() + 90
        for block in self.blocks:
            if block:
                block = block.decoded()
                records = block.data.splitlines() if isinstance(block.data, bytes) else block.data
                self.values += [record.decode() for record in records]
                self.skipped += block.skipped
                self._merge(block.positions)
            if done():
                break
            assert time.monotonic() < deadline
        return self.values

    def until_count(self, count):
        return self.until(lambda: len(self.values) >= count)

    def _merge(self, changes):
        self.positions.update(changes)
        for key in [key for key, value in changes.items() if value is None]:
            del self.positions[key]


def read_to_end(address, topics, positions=None, **options):
    with Run(address, topics, positions, until_end=True, **options) as run:
        return sorted(run.until())


def numbered(prefix, count):
    return [f"{prefix} {number:05}" for number in range(count)]
