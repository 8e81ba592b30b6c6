"""Runs the real trainer in the background and kills it. The crash benchmark uses this too."""

import json
import random
import subprocess
import time
from collections import Counter
from itertools import accumulate, islice, product
from string import ascii_lowercase

from rigs import COMMAND
from streamw2v.store import layout
from streamw2v.store.reader import ModelDirectory

MIN_COUNT = 5


def zipf_lines(count, seed=0, words=20_000):
    """Lines of 20 words. Many words are rare, so their counts must survive before admission."""
    rng = random.Random(seed)
    vocabulary = ["w" + "".join(w) for w in islice(product(ascii_lowercase, repeat=4), words)]
    weights = list(accumulate(1 / rank for rank in range(1, words + 1)))
    return [" ".join(rng.choices(vocabulary, cum_weights=weights, k=20)) for _ in range(count)]


def true_totals(lines):
    counts = Counter(word for line in lines for word in line.split())
    admitted = {word: count for word, count in counts.items() if count >= MIN_COUNT}
    return counts.total(), len(lines), admitted


def totals(model):
    """Tokens, records and each word's count, as the commands report them."""
    info = json.loads(run("info", "--json", "--model", model))
    rows = (line.split("\t") for line in run("vocab", "--model", model).splitlines())
    return info["tokens_read"], info["records_read"], {word: int(count) for word, count in rows}


def run(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Trainer:
    """`streamw2v train` with frequent checkpoints. Leaving the context is a kill -9."""

    def __init__(self, model, *arguments, every="0.1s", **popen):
        self.directory = ModelDirectory(model)
        self._log = model.with_name(model.name + ".log")
        self._left_over = self._temporary()
        self._versions = self.directory.versions()
        command = [*COMMAND, "train", "--model", model, "--checkpoint-every", every, *arguments]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(list(map(str, command)), stderr=log, **popen)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()

    @property
    def log(self):
        return self._log.read_text()

    def wait_until(self, condition, pause=0.02):
        deadline = time.monotonic() + 120
        while not condition():
            assert self.process.poll() is None, self.log
            assert time.monotonic() < deadline, self.log
            time.sleep(pause)

    def records_saved(self):
        if not self.directory.versions():
            return 0
        return self.directory.open(names=()).manifest["progress"]["records_read"]

    def has_saved(self):
        return self.directory.versions()[-1:] != self._versions[-1:]

    def is_saving(self):
        return bool(self._temporary() - self._left_over)

    def kill_at_random(self, rng, during_save):
        """Says whether the kill left a checkpoint half written. The model must then open."""
        if during_save:
            self.wait_until(self.is_saving, pause=0.0005)
            time.sleep(rng.uniform(0, 0.01))
        else:
            time.sleep(rng.uniform(0.1, 1.5))
        assert self.process.poll() is None, self.log
        self.__exit__()
        if self.directory.versions():
            assert self.directory.open().version == self.directory.versions()[-1]
        return self.is_saving()

    def _temporary(self):
        found = set()
        for folder in self.directory.path.glob(f"{layout.TEMPORARY}*"):
            try:
                found.add((folder.name, folder.stat().st_ctime_ns))
            except FileNotFoundError:
                continue
        return found


def crash_repeatedly(
    broker, topic, model, lines, kills, seed=0, keys=None, options=(), restart=True
):
    """Feeds `lines` in shares, killing the trainer after each. `restart` kills the broker once.

    With `keys`, the lines of a key stay in order. Returns how many kills cut a checkpoint short.
    """
    rng, source = random.Random(seed), ["--kafka", broker.address, "--topic", topic, *options]
    sent, step = 0, -(-len(lines) // (kills + restart))

    def send_share():
        nonlocal sent
        share = slice(sent, sent := min(sent + step, len(lines)))
        broker.send(topic, lines[share], (0, 1), keys and keys[share])

    torn = 0
    for number in range(kills):
        send_share()
        with Trainer(model, *source, "--group", topic) as trainer:
            if restart and number == kills // 2:
                trainer.wait_until(trainer.has_saved)
                broker.kill()
                trainer.wait_until(lambda: "unavailable" in trainer.log)
                broker.start()
                send_share()
                trainer.wait_until(lambda: trainer.records_saved() == sent)
                during_save = False
            else:
                during_save = number % 2 == 1
            torn += trainer.kill_at_random(rng, during_save)
    run("train", "--model", model, *source, "--until-end")
    return torn
