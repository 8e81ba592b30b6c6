from streamw2v.engine.schedule import CheckpointSchedule, Unsaved

BUSY = Unsaved(tokens=10**8, checkpoint_bytes=180 * 10**6, journal_bytes=0, idle=0.0)
TRICKLE = BUSY._replace(tokens=10**5, idle=1000.0)


def waits(unsaved, durations, interval=None):
    """The seconds before each save, when the saves take so long."""
    schedule, now, found = CheckpointSchedule(interval, 0), 0, []
    for duration in durations:
        found.append(next(s for s in range(1, 10_000) if schedule.is_due(now + s, unsaved)))
        schedule.note_attempt(now + found[-1], now := now + found[-1] + duration)
    return found


def test_one_slow_save_changes_nothing():
    assert waits(BUSY, [4, 1, 1, 40, 1, 1]) == [60] * 6


def test_saves_that_are_always_slow_stretch_the_interval_up_to_a_limit():
    assert waits(BUSY, [4, 4, 100, 100, 0])[2:] == [200, 200, 600]


def test_a_trickle_into_a_large_model_waits_an_hour_and_into_a_small_one_a_minute():
    assert waits(TRICKLE, [1, 1]) == [3600, 3600]
    assert waits(TRICKLE._replace(checkpoint_bytes=10**6), [0] * 9) == [
        1,
        1,
        2,
        4,
        8,
        16,
        32,
        60,
        60,
    ]


def test_the_users_interval_holds_on_a_trickle():
    assert waits(TRICKLE, [9, 9, 9], interval=30) == [30] * 3


def test_the_end_of_a_burst_and_a_long_journal_each_bring_a_checkpoint():
    assert waits(BUSY._replace(idle=1.0), [0]) == [1]
    assert waits(BUSY._replace(journal_bytes=10**9), [0], interval=3600) == [1]


def test_a_young_stream_that_replay_could_not_restore_is_saved_sooner():
    assert waits(BUSY._replace(is_at_risk=True), [1, 1, 1]) == [10, 10, 50]
