"""Events as records, and a plain reference for the pairs that they should train."""

import json
import random
from collections import Counter

from streamw2v.model.layout import END, TARGET_ONLY
from streamw2v.model.lexicon import words_of
from streamw2v.settings import Settings
from streamw2v.sources.base import Format
from streamw2v.text.events import EventReader

GAP, WINDOW = 1800, 3
OPTIONS = {"session_key": "user", "session_time": "time", "window": WINDOW, "min_count": 1}
JSON = Format("jsonl", ("item",))


def event_reader(format=JSON, from_kafka=False, **options):
    return EventReader(Settings.of(OPTIONS | options), format, from_kafka=from_kafka)


def clicks(count, users=40, items=300, seed=0):
    """(user, item, time), in order of time, with about ten in a session."""
    rng, step = random.Random(seed), GAP / users / 2.3
    return [
        (rng.randrange(users), f"i{rng.randrange(items)}", 1_700_000_000 + round(number * step, 3))
        for number in range(count)
    ]


def as_json(events):
    records = (dict(zip(("user", "item", "time"), event, strict=True)) for event in events)
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def true_pairs(events):
    """How often each item follows another within the window, by sorting the whole input."""
    pairs, last = Counter(), {}
    for user, item, time in sorted(events, key=lambda event: event[2]):
        then, before = last.get(user, (time, []))
        before = before if time - then <= GAP else []
        pairs.update((earlier, item) for earlier in before[-WINDOW:])
        last[user] = time, [*before, item]
    return pairs


def pairs_in(model):
    """The pairs of the replay buffer in which at least one item is new."""
    pairs, run = Counter(), []
    names = dict(
        zip(model.rows.ids.tolist(), words_of(model.lexicon.entries, model.rows.ids), strict=True)
    )
    for token in model.replay.ids.tolist():
        if token == END:
            run = []
        elif name := names.get(max(token, TARGET_ONLY - token)):
            pairs.update((word, name) for word, is_new in run[-WINDOW:] if is_new or token >= 0)
            run.append((name, token >= 0))
    return pairs
