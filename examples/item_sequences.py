"""The next item, and similar ones, from single clicks.

The clicks are made up: a visitor walks down one aisle of a shop, and now and then looks elsewhere.
"""

import json
import random
import tempfile
from pathlib import Path

from streamw2v import Word2Vec

AISLES, SHELVES, VISITORS = 40, 50, 20_000
rng = random.Random(0)


def visit(visitor):
    time, aisle, shelf = rng.randrange(86_400), rng.randrange(AISLES), rng.randrange(SHELVES)
    for _ in range(8):
        time, shelf = time + rng.randrange(5, 120), (shelf + rng.choice([1, 1, 1, 2, 3])) % SHELVES
        elsewhere = rng.randrange(AISLES), rng.randrange(SHELVES)
        row, place = (aisle, shelf) if rng.random() < 0.8 else elsewhere
        yield {"user": visitor, "item": 1000 * (row + 1) + place, "time": 1_800_000_000 + time}


clicks = sorted((click for n in range(VISITORS) for click in visit(n)), key=lambda c: c["time"])
model = Word2Vec(session_key="user", session_time="time")
with tempfile.TemporaryDirectory() as folder:
    log = Path(folder, "clicks.jsonl")
    log.write_text("".join(json.dumps(click) + "\n" for click in clicks))
    model.train(files=[log], format="jsonl", field="item")  # or kafka="host:9092", topic="clicks"

print("7010,7012 ->", *(item for item, _ in model.next([7010, 7012], topn=5)))
print("7012 ->", *(item for item, _ in model.most_similar(7012, topn=5)))
