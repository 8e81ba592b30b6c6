"""Single events: their rate from a pipe, memory by the number of users, delay, robots, kills."""

import random
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from functools import partial
from json import loads
from operator import itemgetter

import numpy as np

from harness import alternate, row, run_parts, train
from rigs.crashing import crash_repeatedly, run, totals
from rigs.kafka_broker import Broker
from rigs.sessions import EVENT_OPTIONS, click_events, open_sessions
from streamw2v import Vectors
from streamw2v.engine.engine import Engine, usable_cores
from streamw2v.engine.inputs import Input
from streamw2v.engine.run import Run
from streamw2v.model.model import Model
from streamw2v.settings import Settings
from streamw2v.text.splitter import split

EVENTS, ITEMS, ACTIVE_USERS, SESSION_LENGTH = 5_000_000, 50_000, 100_000, 10
KILLS = 30
FORMS = {
    "json": ("jsonl", '{{"user": {0}, "item": {1}, "time": {2}}}\n'),
    "json-iso": ("jsonl", '{{"user": "u{0}", "item": "sku{1}", "time": "{3}"}}\n'),
    "csv": ("csv", "{0},{1},{3}\n"),
}


def write_events(path, form, users):
    """A thousand a second, of items whose popularity follows Zipf's law."""
    format, line = FORMS[form]
    items = (ITEMS ** np.random.default_rng(0).random(len(users))).astype(int)
    with path.open("w") as file:
        file.write("user,item,time\n" * (format == "csv"))
        for start in range(0, len(users), 1000):
            second = 1_700_000_000 + start // 1000
            times = 1000 * second, datetime.fromtimestamp(second, UTC).isoformat()
            some = (column[start : start + 1000].tolist() for column in (users, items))
            file.writelines(line.format(*event, *times) for event in zip(*some, strict=True))
    return ["--format", format, *EVENT_OPTIONS[2:]]


def interleaved_users(count):
    """So many are active at once that nearly every event needs its own copy of the history."""
    arrived = np.arange(count) // SESSION_LENGTH
    return arrived + np.random.default_rng(1).integers(ACTIVE_USERS, size=count)


def warm_up(folder, form):
    """Long enough, with its replay, to compile the kernels of the journal too."""
    options = write_events(folder / "warm-up", form, interleaved_users(50_000))
    train(folder / "model", [folder / "warm-up"], *options, "--max-sessions", 1000)


def rate(form, folder, rounds):
    """Whole processes. The stages before SGD are also timed on their own, in CPU time."""
    warm_up(folder, form)
    options = write_events(events := folder / "events", form, interleaved_users(EVENTS))
    runs = {
        name: partial(train, folder / "model", [events], *options, *more)
        for name, more in (("default", ()), ("--replay 0", ("--replay", 0)))
    }
    reading, joining = stage_seconds(events, FORMS[form][0])
    row("settings", "events/s", "ns to read", "ns in sessions", "their share of the cores")
    for name, cost in alternate(runs, rounds).items():
        stages = (f"{seconds / EVENTS * 1e9:.0f}" for seconds in (reading, joining))
        share = (reading + joining) / usable_cores() / cost.seconds
        row(name, f"{EVENTS / cost.seconds:,.0f}", *stages, f"{share:.0%}")


def new_model():
    return Model(Settings.of({"session_key": "user", "session_time": "time"}))


def stage_seconds(path, format):
    model, input = new_model(), Input([str(path)], format=format, field=["item"])
    source, reader = input.open_source(), input.open_reader(model.settings, {})
    source.start({})
    reading = joining = 0
    for block in source.blocks(300_000):
        began = time.thread_time()
        events = reader.read(block).events
        read = time.thread_time()
        ids = model.lexicon.identify(model.lexicon.look_up(events.tokens.keys), add=True)
        identified = time.thread_time()
        model.sessions.extend(ids, events)
        reading, joining = reading + read - began, joining + time.thread_time() - identified
    return reading, joining


def memory(folder, _):
    """A longer run fills the replay buffer, and may copy the model for a checkpoint.

    So 1M users also send a long stream, and each run is repeated with a checkpoint forced.
    """
    row("distinct users", "events", "peak MB", "with a checkpoint every second", "open sessions")
    warm_up(folder, form := "csv")
    for users, count in ((10**6, 2 * 10**6), (10**6, 2 * 10**7), (10**7, 2 * 10**7)):
        options = write_events(folder / "events", form, np.arange(count) * users // count)
        peaks = [
            train(folder / "model", [folder / "events"], *options, *more).megabytes
            for more in ((), ("--checkpoint-every", "1s"))
        ]
        info = loads(run("info", "--json", "--model", folder / "model"))
        row(f"{users:,}", f"{count:,}", *map(round, peaks), f"{info['open_sessions']:,}")


def delay(folder, _):
    """From the write of an event to a pipe until its new item has a vector, while others come."""
    row("other events a second", "median s", "longest s")
    for others in (0, 100, 20_000):
        with subprocess.Popen(
            ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        ) as pipe:
            model, path = new_model(), f"/dev/fd/{pipe.stdout.fileno()}"
            input = Input([path], format="jsonl", field=["item"])
            training = Run(
                Engine(model), input.open_sources(1), input.open_reader(model.settings, {})
            )
            thread = threading.Thread(target=training.execute)
            thread.start()
            delays = [delay_of(f"new{n}", model, pipe.stdin, others) for n in range(12)][2:]
            training.stop()
            thread.join()
        row(f"{others:,}", f"{statistics.median(delays):.2f}", f"{max(delays):.2f}")


def delay_of(item, model, pipe, others):
    def send(user, item):
        return f'{{"user": "{user}", "item": "{item}", "time": {time.time()}}}\n'.encode()

    def is_trained():
        (token,) = model.lexicon.look_up(key).ids
        place = model.lexicon.entries.row_of[token] if token >= 0 else -1
        return place >= 0 and model.weights.averages.norms[place] > 0

    key, began, sent = split(item.encode()).keys[:1], time.monotonic(), 0
    pipe.write(send(item, "old") + send(item, item) * model.settings.min_count + send(item, "old"))
    while not is_trained():
        time.sleep(0.005)
        due = int(others * (time.monotonic() - began))
        pipe.write(b"".join(send(*random.choices(range(5000), k=2)) for _ in range(sent, due)))
        sent = due
    return time.monotonic() - began


def robots(folder, _):
    """How many neighbours are of an item's own group, when a robot sends most of the events."""
    rng, groups, size = random.Random(0), 30, 20
    people = [
        (
            user,
            rng.randrange(size) * groups + user % groups
            if rng.random() < 0.5
            else rng.randrange(groups * size),
        )
        for user in range(2000)
        for _ in range(20)
    ]
    sent = {
        "none": [],
        "random": [rng.randrange(groups * size) for _ in range(400_000)],
        "a loop of 5": [*range(5)] * 80_000,
        "a loop of 40": [*range(40)] * 10_000,
        "a loop of 200": [*range(200)] * 2000,
        "made-up ids": [f"x{number}" for number in range(400_000)],
    }
    row("robot", "all items", "items 0 to 4")
    for name, items in sent.items():
        events = [(10 * at, *event) for at, event in enumerate(people)]
        events += [(at, "robot", item) for at, item in enumerate(items)]
        rows = (
            f"{at // 10},{user},{item}\n" for at, user, item in sorted(events, key=itemgetter(0))
        )
        (folder / "events").write_text("time,user,item\n" + "".join(rows))
        train(folder / "model", [folder / "events"], "--format", "csv", *EVENT_OPTIONS[2:])
        vectors = Vectors.load(folder / "model")
        shares = [
            statistics.mean(
                other.isdecimal() and int(other) % groups == item % groups
                for other, _ in vectors.most_similar(str(item))
            )
            for item in range(groups * size)
        ]
        row(name, f"{statistics.mean(shares):.2f}", f"{statistics.mean(shares[:5]):.2f}")


def kills(folder, _):
    lines, users = click_events(500_000, users=20_000)
    with Broker(folder) as broker:
        broker.create("clicks", partitions=2)
        models = {"crashed run": folder / "crashed", "unbroken run": folder / "unbroken"}
        torn = crash_repeatedly(
            broker, "clicks", folder / "crashed", lines, KILLS, keys=users, options=EVENT_OPTIONS
        )
        source = ["--kafka", broker.address, "--topic", "clicks", "--until-end"]
        run("train", "--model", folder / "unbroken", *source, *EVENT_OPTIONS)
    print(f"{KILLS} kills, {torn} of them during a checkpoint, and one broker restart.")
    row("", "events", "wrong counts", "open sessions", "unlike the unbroken run's")
    true_counts = Counter(str(loads(line)["item"]) for line in lines)
    unbroken, faults = open_sessions(folder / "unbroken"), 0
    for name, model in models.items():
        (events, _, counts), sessions = totals(model), open_sessions(model)
        least = min(counts.values())
        wrong = sum(counts.get(item) != n for item, n in true_counts.items() if n >= least)
        unlike = len(sessions.items() ^ unbroken.items())
        row(name, f"{events:,}", wrong, f"{len(sessions):,}", unlike)
        faults += wrong + unlike + (events != len(lines))
    if faults:
        sys.exit("The runs differ.")


if __name__ == "__main__":
    rates = {form: partial(rate, form) for form in FORMS}
    run_parts(rates | {"robots": robots, "memory": memory, "delay": delay, "kills": kills}, __doc__)
