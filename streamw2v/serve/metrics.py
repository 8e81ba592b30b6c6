"""A `Status` in Prometheus's text format."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from streamw2v.status import Status


@dataclass
class _Snapshot(Collector):
    status: Status

    def collect(self) -> Iterator[Metric]:
        now = self.status
        counters = [
            ("tokens_read", "Tokens read, over all runs", now.tokens_read),
            ("records_read", "Records read, over all runs", now.records_read),
            ("records_skipped", "Records that could not be used", now.records_skipped),
        ]
        gauges = [
            ("tokens_per_second", "Recent throughput", now.tokens_per_second),
            ("lag_records", "Records waiting in Kafka", now.lag),
            ("loss", "Loss per prediction, on text not yet trained on", now.loss),
            ("learning_rate", "Base learning rate", now.learning_rate),
            ("vocabulary_size", "Words in the vocabulary", now.vocabulary_size),
            ("checkpoint_version", "Version of the last checkpoint", now.checkpoint_version),
            ("checkpoint_age_seconds", "Time since the last save", now.checkpoint_age),
            ("drift", "1 - frequent words' median cosine between two checkpoints", now.drift),
            ("healthy", "1 while /healthz passes", now.problem is None),
        ]
        for name, meaning, count in counters:
            yield CounterMetricFamily(f"streamw2v_{name}", meaning, count)
        for name, meaning, value in gauges:  # an unknown value is declared, with no sample
            yield GaugeMetricFamily(f"streamw2v_{name}", meaning, value)


def prometheus_text(status: Status) -> bytes:
    return generate_latest(_Snapshot(status))
