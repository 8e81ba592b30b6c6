import logging

import pytest

from streamw2v.sources.kafka import watcher


@pytest.fixture(autouse=True)
def quick(monkeypatch, caplog):
    monkeypatch.setattr(watcher, "METADATA_EVERY", 0.1)
    caplog.set_level(logging.INFO, "streamw2v")
