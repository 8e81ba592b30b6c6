"""Click events, and the open sessions that a model has made of them."""

import json
import random

from streamw2v.store.models import load_model
from streamw2v.store.reader import ModelDirectory

EVENT_OPTIONS = ["--format", "jsonl", "--field", "item", "--session-key", "user"]
EVENT_OPTIONS += ["--session-time", "time"]


def click_events(count, users, seed=0):
    """JSON in order of time, and each event's user. One pause in ten is over half an hour."""
    rng, step = random.Random(seed), 780_000 / users
    keys = [rng.randrange(users) for _ in range(count)]
    events = [
        {"user": user, "item": int(10_000 ** rng.random()), "time": 17 * 10**11 + int(step * at)}
        for at, user in enumerate(keys)
    ]
    return list(map(json.dumps, events)), keys


def open_sessions(model):
    """Of a model or its directory: each session's time, length and last items, by its hash."""
    if not hasattr(model, "sessions"):
        model = load_model(ModelDirectory(model), {}).model
    heads, items = model.sessions.export(model.lexicon)
    return {
        user: (*rest, *own)
        for (user, *rest), own in zip(heads.tolist(), items.tolist(), strict=True)
    }
