"""Single events from a real broker."""

import time

from rigs.crashing import crash_repeatedly, totals
from rigs.sessions import EVENT_OPTIONS, click_events, open_sessions
from streamw2v import Word2Vec
from streamw2v.store.models import load_model
from streamw2v.store.reader import ModelDirectory
from tests.support.events import pairs_in


def test_a_records_key_and_timestamp_make_sessions(broker, topic, cli, tmp_path):
    events = [(b"\0\7", "a", 0), (b"8", "x y", 0), (b"\0\7", None, 1), (None, "lost", 1)]
    events += [(b"\0\7", "b", 1800), (b"8", "z", 5), (b"\0\7", "c", 3601), (b"\0\7", "d", 3602)]
    producer, yesterday = broker.producer(), int(time.time()) - 86_400
    for key, item, seconds in events:
        producer.send(
            topic,
            item and item.encode(),
            key,
            partition=0,
            timestamp_ms=1000 * (yesterday + seconds),
        )
    producer.close()
    source = ["--kafka", broker.address, "--topic", topic, "--until-end"]
    cli("train", *source, "--format", "jsonl", "--field", "item", status=1)  # which fixes nothing
    done = cli("train", *source, "--session-key", "kafka:key", "--format", "text")
    model = load_model(ModelDirectory(tmp_path / "streamw2v-model"), {}).model
    assert set(pairs_in(model)) == {("a", "b"), ("c", "d"), ("x_y", "z")}
    assert model.progress.records_skipped == 2
    assert "has no Kafka key" in done.stderr
    assert "give their --format" in cli("train", *source, status=2).stderr


def test_kills_change_no_count_and_no_open_session(broker, topic, tmp_path):
    lines, users = click_events(6000, users=300)
    crash_repeatedly(
        broker,
        topic,
        tmp_path / "model",
        lines,
        3,
        keys=users,
        options=EVENT_OPTIONS,
        restart=False,
    )
    (tmp_path / "clicks").write_text("\n".join(lines))
    unbroken = Word2Vec(session_key="user", session_time="time", replay=0)
    unbroken.train(files=[tmp_path / "clicks"], format="jsonl", field="item").save(
        tmp_path / "unbroken"
    )
    assert totals(tmp_path / "model") == totals(tmp_path / "unbroken")
    assert open_sessions(tmp_path / "model") == open_sessions(tmp_path / "unbroken")
