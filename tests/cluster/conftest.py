import pytest

from streamw2v.cluster import pacing


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(pacing, "ROUND_SECONDS", (0.05, 0.1))
    monkeypatch.setattr("streamw2v.model.youth.YOUNG_TOKENS", 300_000)
    monkeypatch.setattr("streamw2v.model.youth.TINY_TOKENS", 300_000)
