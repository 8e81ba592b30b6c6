import logging
import re

import pytest

from rigs.kafka_broker import Broker
from streamw2v.sources.kafka import watcher
from tests.sources.kafka.reading import need_kafka


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    need_kafka()
    with Broker(tmp_path_factory.mktemp("kafka"), secure=True) as running:
        yield running


@pytest.fixture
def topic(broker, request):
    name = re.sub(r"\W", "_", request.node.name)
    broker.create(name, partitions=2)
    return name


@pytest.fixture(autouse=True)
def quick(monkeypatch, caplog):
    monkeypatch.setattr(watcher, "METADATA_EVERY", 0.1)
    caplog.set_level(logging.INFO, "streamw2v")
