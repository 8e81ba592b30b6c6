"""From events to the runs of ids that are trained, and the open sessions between them."""

import random
from collections import Counter

import numpy as np
import pytest

from rigs.sessions import open_sessions
from streamw2v.model import counter
from streamw2v.model.changes import apply_changes, change_sets, drop_changes, take_counts
from streamw2v.model.lexicon import words_of
from streamw2v.model.model import Model
from streamw2v.model.session_table import LONGEST
from streamw2v.settings import Settings
from streamw2v.sources.base import Block
from streamw2v.store.models import Contents, contents, restore_model
from streamw2v.text.users import users_of
from tests.support.events import OPTIONS, as_json, clicks, event_reader, pairs_in, true_pairs

NOON = 1_700_000_000
CLICKS = clicks(3000)


def new_model(**options):
    return Model(Settings.of(OPTIONS | {"dim": 4, "max_vocab": 50_000, "replay": 1} | options))


def add(model, events):
    ids = model.count(model.counter.prepare(events.tokens)._replace(events=events))
    if model.needs_upkeep():
        model.upkeep(ids)


def fed(model, events, size=200):
    reader = event_reader()
    for start in range(0, len(events), size):
        block = Block(as_json(events[start : start + size]), first_record=start + 1)
        add(model, reader.read(block).events)
    return model


def copy_of(model, **options):
    manifest, arrays = contents(model)
    return restore_model(Contents(manifest, {n: a.copy() for n, a in arrays.items()}), options)


def counts(model):
    entries, ids = model.lexicon.entries, model.rows.ids
    return dict(zip(words_of(entries, ids), entries.counts[ids].tolist(), strict=True))


def by_user(events):
    return sorted(events, key=lambda event: event[0])


def partitions_far_apart(events):
    return sorted(events, key=lambda event: event[0] % 3, reverse=True)


@pytest.mark.parametrize("size", [7, 200, 3000])
@pytest.mark.parametrize("arranged", [list, by_user, partitions_far_apart])
def test_each_pair_is_new_once_and_each_event_is_counted_once(arranged, size):
    model = fed(new_model(), arranged(CLICKS), size)
    assert pairs_in(model) == true_pairs(CLICKS)
    assert counts(model) == Counter(item for _, item, _ in CLICKS)
    assert model.progress.tokens_read == model.progress.tokens_kept == len(CLICKS)
    assert open_sessions(model) == open_sessions(fed(new_model(), CLICKS, 3000))


@pytest.mark.parametrize("size", [37, 499, 3000])  # the last block is too short to show the way
@pytest.mark.parametrize("arranged", [list, by_user])
def test_an_export_with_the_newest_first_gives_the_same_pairs(arranged, size):
    assert pairs_in(fed(new_model(), arranged(CLICKS[::-1]), size)) == true_pairs(CLICKS)


def test_events_of_one_time_keep_their_order_whichever_way_the_input_runs():
    coarse = [(user, item, time // 600 * 600) for user, item, time in CLICKS]
    assert pairs_in(fed(new_model(), coarse)) == true_pairs(coarse)
    assert pairs_in(fed(new_model(), coarse[::-1])) == true_pairs(coarse)


def test_a_trickle_is_not_turned_round_by_an_export_before_it_or_a_burst_within_it():
    export = [(user + 100, f"old{item}", time) for user, item, time in CLICKS[:50]]
    burst = [(99, f"late{at}", NOON + at) for at in range(40)]
    strays = [(50, "x", NOON), (51, "y", NOON)]
    model, reader = (
        fed(fed(new_model(), export[::-1]), strays + CLICKS[:50], size=1),
        event_reader(),
    )
    add(model, reader.read(Block(as_json([*burst[::-1], *CLICKS[50:52]]), first_record=99)).events)
    fed(model, CLICKS[52:100], size=1)
    assert pairs_in(model) == true_pairs(export + burst + CLICKS[:100])


def test_any_order_is_mended_within_a_block():
    shuffled = random.Random(0).sample(CLICKS, len(CLICKS))
    assert pairs_in(fed(new_model(), shuffled, len(CLICKS))) == true_pairs(CLICKS)


def pairs_one_at_a_time(*events):
    model = fed(new_model(), [(7, item, NOON + time) for item, time in events], size=1)
    return {a + b for a, b in pairs_in(model)}


def test_a_session_ends_after_more_than_the_gap():
    assert pairs_one_at_a_time(("a", 0), ("b", 1800), ("c", 3601), ("d", 3602)) == {"ab", "cd"}


def test_a_late_event_joins_its_session_as_it_comes():
    assert pairs_one_at_a_time(("a", 0), ("b", -1700), ("c", 1700)) == {"ab", "ac", "bc"}


def test_very_late_events_make_their_own_session_and_leave_the_open_one_alone():
    events = ("a", 0), ("x", -9000), ("b", 1), ("y", -8999), ("c", 2)
    assert pairs_one_at_a_time(*events) == {"ab", "ac", "bc", "xy"}


@pytest.mark.parametrize("wild", [0, 9e10])
def test_a_wild_time_leaves_other_users_alone_and_its_own_goes_on(wild):
    events = [(0, "wild", wild), *CLICKS[:1500], (41, "wild", wild), *CLICKS[1500:]]
    assert pairs_in(fed(new_model(), events, 1 if wild else 200)) == true_pairs(CLICKS)


@pytest.mark.parametrize(("variety", "most"), [(1, 20), (5, 35), (30, 200), (300, 2000)])
def test_a_robot_is_counted_but_soon_neither_trained_nor_weighed(variety, most):
    rng = random.Random(0)
    robot = [(99, f"r{rng.randrange(variety)}", NOON + at / 10) for at in range(6000)]
    model = fed(new_model(), sorted(CLICKS + robot, key=lambda event: event[2]), 1000)
    trained = model.progress.tokens_kept - len(CLICKS)
    assert variety < trained <= most
    assert np.count_nonzero(model.replay.ids >= 0) == trained + len(CLICKS)
    assert model.lexicon.weights(model.rows.ids).sum() == pytest.approx(
        trained + len(CLICKS), abs=9
    )
    assert counts(model).items() <= Counter(item for _, item, _ in CLICKS + robot).items()
    assert model.lexicon.entries.counts.sum() == len(CLICKS + robot)
    assert true_pairs(CLICKS) <= pairs_in(model)


def test_the_ids_that_a_robot_makes_up_get_no_rows():
    model = fed(new_model(), [(99, f"r{at}", NOON) for at in range(LONGEST + 1000)], 700)
    assert len(model.rows) == LONGEST
    assert counts(fed(model, [(7, f"r{LONGEST}", NOON)]))[f"r{LONGEST}"] == 2


def test_a_long_session_of_a_person_is_trained_whole():
    rng = random.Random(0)
    events = [(7, f"i{int(3000 * rng.random() ** 2)}", NOON + at) for at in range(2000)]
    assert pairs_in(fed(new_model(), events)) == true_pairs(events)


def test_a_full_table_closes_the_least_recently_used():
    passers_by = [(1000 + at, "once", time) for at, (_, _, time) in enumerate(CLICKS)]
    events = [event for both in zip(CLICKS, passers_by, strict=True) for event in both]
    model = fed(new_model(max_sessions=800), events)
    assert 600 <= model.sessions.size <= 800
    assert pairs_in(model) == true_pairs(CLICKS)
    assert fed(new_model(max_sessions=16), events, 6000).sessions.size <= 16


def test_sessions_keep_their_items_when_ids_are_renumbered(monkeypatch):
    monkeypatch.setattr(counter, "MOST_CANDIDATES", 100)
    rare = [(99 + at, f"rare{at}", NOON) for at in range(2000)]
    model = fed(new_model(min_count=2, max_vocab=400), [*rare[:300], *CLICKS[:2500]])
    before = model.rows.ids.copy()
    fed(model, [*rare[300:], *CLICKS[2500:]])
    assert (model.rows.ids[: len(before)] != before).any()
    assert pairs_in(model) == true_pairs(CLICKS)


def test_a_forgotten_item_leaves_its_sessions_and_never_joins_one():
    model = fed(new_model(), [(7, item, NOON) for item in ("a", "secret", "b")])
    model.forget(["secret"])
    fed(model, [(7, item, NOON) for item in ("secret", "c")])
    assert set(pairs_in(model)) == {("a", "b"), ("a", "c"), ("b", "c")}
    assert open_sessions(model).popitem()[1][-3:] == tuple(model.lexicon.entries.keys[:3].tolist())


def test_a_users_sessions_are_forgotten_by_key():
    model = fed(new_model(), [(7, "a", NOON), (8, "x", NOON), (7, "late", 0)], size=1)
    assert model.sessions.forget(users_of([b"7"])) == 2
    assert set(pairs_in(fed(model, [(7, "b", NOON), (8, "y", NOON)]))) == {("x", "y")}


@pytest.mark.parametrize("events", [CLICKS, CLICKS[::-1]])
@pytest.mark.parametrize("most", [30, 1000])
def test_a_checkpoint_from_within_a_change_sets_span_is_brought_up_to_date(events, most):
    model = fed(new_model(max_sessions=most), events[:1000])
    drop_changes(model)
    resumed = copy_of(fed(model, events[1000:1010]))
    for start, stop in ((1010, 1020), (1020, 1021), (1021, 2000)):
        for changes in change_sets(model, take_counts(fed(model, events[start:stop])), 0):
            apply_changes(resumed, changes)
        assert open_sessions(resumed) == open_sessions(model)
    for each in (model, resumed):
        fed(each, events[2000:], size=10)
    assert open_sessions(resumed) == open_sessions(model)
    assert pairs_in(resumed) == pairs_in(model)


def test_a_change_set_holds_only_the_sessions_that_were_used():
    model = fed(new_model(), CLICKS)
    drop_changes(model)
    assert len(take_counts(fed(model, CLICKS[-1:])).arrays["session_heads"]) == 1
    assert len(take_counts(model).arrays["session_heads"]) == 0


def test_a_resumed_model_may_have_another_window_and_fewer_sessions():
    model = fed(new_model(), CLICKS)
    before = open_sessions(model)
    assert open_sessions(copy_of(model, window=2)) == {u: s[:3] + s[4:] for u, s in before.items()}
    assert open_sessions(copy_of(copy_of(model, window=9), window=3)) == before
    assert open_sessions(copy_of(model, max_sessions=16)) == dict([*before.items()][-16:])


def test_workers_can_share_out_the_sessions_and_join_them_again():
    whole = fed(new_model(), CLICKS[:1000])
    given = whole.sessions.export(whole.lexicon)
    for number in range(2):
        worker = new_model()
        worker.sessions.merge(worker.lexicon, given)
        since = worker.sessions.stamp
        fed(worker, [event for event in CLICKS[1000:1050] if event[0] % 2 == number])
        whole.sessions.merge(whole.lexicon, worker.sessions.export(worker.lexicon, since))
    assert open_sessions(whole) == open_sessions(fed(new_model(), CLICKS[:1050]))
