"""`publish` against a real PostgreSQL with pgvector."""

import dataclasses
import json
import logging
from unittest import mock

import numpy as np
import pytest

from rigs.handmade import save, topic_vectors
from rigs.postgres_server import PASSWORD
from rigs.services import running, wait_for
from streamw2v.errors import Streamw2vError, UsageError
from streamw2v.export import publish
from streamw2v.export.database import Database
from streamw2v.export.postgres import VectorTable
from streamw2v.store.reader import ModelDirectory
from tests.support.pgvector import with_pgvector

PETS = topic_vectors("cat dog", "car bus")


@pytest.fixture(scope="module")
def server():
    with with_pgvector() as server:
        yield server


@pytest.fixture
def db(server):
    server.sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return server


@pytest.fixture
def model(tmp_path):
    save(tmp_path / "model", PETS)
    return tmp_path / "model"


def publisher(model, url, table="word_vectors"):
    return publish.Publisher(ModelDirectory(model), Database(url), VectorTable(table, 0.01))


def holds(db, vectors):
    rows = db.sql("SELECT word, embedding::text FROM word_vectors")
    stored = {word: np.float32(json.loads(text)).tolist() for word, text in rows}
    return stored == {word: np.float32(vector).tolist() for word, vector in vectors.items()}


def versions(db):
    return dict(db.sql("SELECT word, model_version FROM word_vectors"))


def published(process, version):
    wait_for(lambda: f"Published checkpoint {version} " in process.log())


def test_the_table_holds_exact_vectors_under_any_word_and_can_be_searched(db, cli, model):
    vectors = PETS | topic_vectors("", "", "');DROP_TABLE_word_vectors;-- \\N NULL %s {a,b} 猫 😀")
    save(model, vectors | {"no_vector": np.zeros(16)})
    assert "11 written, 0 deleted" in cli("publish", db.url, "--model", model).stderr
    assert holds(db, vectors)
    nearest = db.sql(
        "SELECT word FROM word_vectors ORDER BY"
        " embedding <=> (SELECT embedding FROM word_vectors WHERE word = 'cat') LIMIT 2"
    )
    assert nearest == [("cat",), ("dog",)]
    save(model, PETS)
    assert "0 written, 7 deleted" in cli("publish", db.url, "--model", model).stderr


@pytest.mark.parametrize("restarted", [False, True])
def test_only_changes_are_written_and_small_moves_add_up(db, model, restarted):
    first = publisher(model, db.url)
    first.once()
    for step, expected_cat in [(1, 1), (2, 1), (3, 4)]:
        # Rows change owner too: `van` takes the place, and the vector, of `car`.
        moved = {"dog": -PETS["dog"], "cat": PETS["cat"] * (1 + 0.004 * step)}
        vectors = moved | {"van": PETS["car"], "bus": PETS["bus"]}
        save(model, vectors)
        (publisher(model, db.url) if restarted else first).once()
        assert versions(db) == {"bus": 1, "dog": 2, "van": 2, "cat": expected_cat}
    assert holds(db, vectors)


@pytest.mark.parametrize(
    "damage",
    [
        "DROP TABLE word_vectors",
        "DELETE FROM word_vectors WHERE word = 'cat'",
        "UPDATE word_vectors SET embedding = embedding + embedding WHERE word = 'cat'",
        "UPDATE word_vectors SET word = 'cow' WHERE word = 'cat'",
    ],
)
def test_a_table_changed_by_others_is_repaired_while_the_model_stands_still(db, model, damage):
    def interfere(*_):
        if log.call_count > 1:
            raise KeyboardInterrupt
        db.sql(damage)

    with (
        mock.patch.object(publish, "RECHECK_SECONDS", 0.1),
        mock.patch.object(publish.log, "info", side_effect=interfere) as log,
        pytest.raises(KeyboardInterrupt),
    ):
        publisher(model, db.url).forever()
    assert holds(db, PETS)


def test_a_write_by_another_during_an_update_is_undone_by_the_next(db, model):
    def write_and_interfere(*arguments):
        db.sql("UPDATE word_vectors SET embedding = embedding + embedding WHERE word = 'bus'")
        write(*arguments)

    first, write, moved = publisher(model, db.url), VectorTable._write, {"cat": -PETS["cat"]}
    first.once()
    save(model, PETS | moved)
    with mock.patch.object(VectorTable, "_write", write_and_interfere):
        first.once()
    assert not holds(db, PETS | moved)
    first.once()
    assert holds(db, PETS | moved)


def test_changes_within_one_version_are_published_without_reading_back(db, model, caplog):
    def states(*_):
        for step in range(1, 4):
            vectors = PETS | {"cat": PETS["cat"] * step, "new" * step: PETS["dog"]}
            save(model, vectors)
            yield dataclasses.replace(ModelDirectory(model).open(), version=7)
            assert holds(db, vectors)
        raise KeyboardInterrupt

    caplog.set_level(logging.INFO)
    with (
        mock.patch.object(publish, "follow", states),
        mock.patch.object(
            VectorTable, "_read", autospec=True, side_effect=VectorTable._read
        ) as read,
        pytest.raises(KeyboardInterrupt),
    ):
        publisher(model, db.url).forever()
    assert read.call_count == 1
    assert caplog.text.count("Published checkpoint 7") == 1


def test_a_vacuum_of_an_hnsw_index_is_neither_cancelled_nor_waited_for(db, model):
    first = publisher(model, db.url + "?options=-c%20lock_timeout%3D10s")
    first.once()
    db.sql("CREATE INDEX ON word_vectors USING hnsw (embedding vector_cosine_ops)")
    db.sql(  # an autovacuum that starts at once, and is too slow to end during this test
        "ALTER TABLE word_vectors SET (autovacuum_vacuum_threshold = 0,"
        " autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_cost_delay = 100,"
        " autovacuum_vacuum_cost_limit = 1, fillfactor = 10)"
    )
    db.sql(
        "INSERT INTO word_vectors SELECT n, array_fill(n, '{16}')::vector, 0"
        " FROM generate_series(1, 1000) n; DELETE FROM word_vectors WHERE model_version = 0"
    )
    vacuums = "SELECT pid FROM pg_stat_progress_vacuum WHERE relid = 'word_vectors'::regclass"
    vacuum = wait_for(lambda: db.sql(vacuums))
    first.once()
    save(model, {"cat": -PETS["cat"]})
    first.once()
    assert holds(db, {"cat": -PETS["cat"]})
    assert db.sql(vacuums) == vacuum
    db.sql(f"SELECT pg_cancel_backend({vacuum[0][0]}); DROP TABLE word_vectors")


def test_pgvector_in_a_schema_off_the_search_path(db, model):
    db.sql('CREATE SCHEMA "Add ons"; CREATE EXTENSION vector SCHEMA "Add ons"')
    try:
        publisher(model, db.url).once()
        save(model, {"cat": -PETS["cat"]})
        publisher(model, db.url).once()
        assert holds(db, {"cat": -PETS["cat"]})
    finally:
        db.sql('DROP SCHEMA "Add ons" CASCADE')


def test_a_publisher_killed_in_a_transaction_leaves_the_last_checkpoint_whole(db, model):
    publisher(model, db.url).once()
    changed = {"cat": -PETS["cat"], "dog": -PETS["dog"]}
    save(model, changed)
    with db.connect() as blocker:  # the deletions pass, and then an update waits for this row
        blocker.execute("SELECT FROM word_vectors WHERE word = 'dog' FOR UPDATE")
        with running("publish", db.url, "--model", model) as process:
            wait_for(lambda: db.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            assert holds(db, PETS)
            process.kill()
            process.wait()
    assert holds(db, PETS)
    publisher(model, db.url).once()
    assert holds(db, changed)


def test_follow_outlasts_outages_and_then_publishes_the_newest(db, model):
    db.crash()
    with running("publish", db.url, "--model", model, "--follow") as process:
        try:
            wait_for(lambda: "trying again" in process.log())
            with pytest.raises(Streamw2vError, match="Connection refused"):
                publisher(model, db.url).once()
        finally:
            db.start()
        published(process, 1)
        with db.connect() as blocker:
            blocker.execute("SELECT FROM word_vectors FOR UPDATE")
            save(model, {"cat": -PETS["cat"]})
            wait_for(lambda: db.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            db.crash()
            blocker.close()
        newest = topic_vectors("owl", "cat")
        save(model, newest)
        db.start()
        published(process, 3)
        assert holds(db, newest)
        assert PASSWORD not in process.log()


@pytest.mark.parametrize("columns", ["word text, embedding vector(16)", "word text, price int"])
def test_somebody_elses_table_is_left_alone(db, model, columns):
    db.sql(f"CREATE EXTENSION vector; CREATE TABLE mine ({columns}); INSERT INTO mine VALUES ('a')")
    with pytest.raises(Streamw2vError, match="left alone"):
        publisher(model, db.url, "public.mine").once()
    assert db.sql("SELECT word FROM mine") == [("a",)]


def test_a_phrase_too_long_for_a_key_does_not_hold_up_the_rest(db, model):
    phrase = np.random.default_rng(0).bytes(2000).hex()
    save(model, PETS | {phrase: PETS["cat"]})
    publisher(model, db.url).once()
    assert holds(db, PETS)
    save(model, {"no_vector": np.zeros(16)})
    publisher(model, db.url).once()
    assert holds(db, {})


def test_a_model_of_another_dimension_is_refused(db, model):
    publisher(model, db.url).once()
    save(model, {"cat": [1, 2]}, fresh=True)
    with pytest.raises(Streamw2vError, match=r"vector\(2\).*--table"):
        publisher(model, db.url).once()
    assert holds(db, PETS)


def test_a_role_that_may_only_write_rows_can_publish(db, model):
    publisher(model, db.url).once()
    db.sql(
        f"CREATE ROLE writer LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA public TO writer;"
        " GRANT SELECT, INSERT, UPDATE, DELETE ON word_vectors TO writer"
    )
    save(model, {"cat": -PETS["cat"]})
    publisher(model, db.url.replace("owner", "writer")).once()
    assert holds(db, {"cat": -PETS["cat"]})


def test_a_wrong_password_ends_follow_and_is_not_shown(db, cli, model):
    url = db.url.replace(PASSWORD, "hunter2")
    message = cli("publish", url, "--model", model, "--follow", status=1).stderr
    assert "password authentication failed" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    "url",
    [
        "mysql://me:hunter2@127.0.0.1/db",
        "postgresql://me:x@hunter2@127.0.0.1/db",
        "postgresql://me:hunter2/x@127.0.0.1/db",
        "postgresql://me:hunter2%zz@127.0.0.1/db",
        "postgresql://me:hunter2 x@127.0.0.1/db",
        "postgresql://me:hunter2/db",
        "postgresql://127.0.0.1?password=x@hunter2",
        "postgresql://127.0.0.1/db?password=x&hunter2",
    ],
)
def test_a_malformed_url_is_refused_without_being_shown(url):
    with pytest.raises(UsageError) as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)
