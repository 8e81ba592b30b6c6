"""A seeded mix of storms, topic shifts, id floods, kills, a full disk and queries.

    python benchmarks/soak.py [--seed N] [--events N]

The real command reads a pipe, with default settings but for a cap on the vocabulary. After a kill,
the lines that it had not saved are sent again, as a log shipper would. It exits 1 if a check fails.
"""

import argparse
import random
import resource
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np

from harness import row, unpacked
from rigs.services import service, wait_for
from storms import IDS, LINES, letters, storm
from streamw2v import Vectors
from streamw2v.store.reader import ModelDirectory
from streamw2v.text.tokenizer import Tokenizer

MAX_VOCAB = 30_000
WATCHED = {"king": "queen", "france": "spain", "river": "lake", "three": "four", "red": "blue"}
STORM_WORDS = ["error", "connection", "database", "server", "disk", "failure", "warning"]
COUNTED = [*WATCHED, *STORM_WORDS, "the"]


class Soak:
    def __init__(self, folder, seed):
        self.rng, self.model = random.Random(seed), folder / "model"
        self.wikipedia = unpacked("wikipedia.txt", folder).read_text().splitlines()
        news = unpacked("news_2002_2025.tsv", folder).read_text().splitlines()
        self.news = [line.rpartition("\t")[2] for line in news]
        self.unsaved, self.saved = [], 0  # lines, and the number of those before them
        self.counts, self.samples, self.answers, self.failures = Counter(), [], Counter(), []
        self.stack = ExitStack()
        self.start()
        self.tokenizer = None

    def start(self):
        options = ["--model", self.model, "--max-vocab", MAX_VOCAB, "--serve", "0"]
        self.client = self.stack.enter_context(service("train", *options))
        self.process = self.client.process

    def send(self, lines):
        self.unsaved += lines
        self.write(lines)
        self.tokenizer = self.tokenizer or Tokenizer(self.wait_for_model().settings)
        for line, copies in Counter(lines).items():
            if any(word in line.lower() for word in COUNTED):
                for word in filter(COUNTED.__contains__, self.tokenizer.split(line)):
                    self.counts[word] += copies

    def write(self, lines):
        self.process.stdin.write("".join(f"{line}\n" for line in lines).encode())
        self.process.stdin.flush()

    def wait_for_model(self):
        wait_for(ModelDirectory(self.model).versions)
        return Vectors.load(self.model)

    def catch_up(self):
        """Forgets the lines that are saved, and says whether those are all."""
        saved = ModelDirectory(self.model).open(names=()).manifest["progress"]["records_read"]
        del self.unsaved[: saved - self.saved]
        self.saved = saved
        return not self.unsaved

    def is_at_rest(self):
        saved = ModelDirectory(self.model).open(names=()).manifest["progress"]["tokens_trained"]
        time.sleep(3)
        return (
            saved
            == ModelDirectory(self.model).open(names=()).manifest["progress"]["tokens_trained"]
        )

    def stretch(self, lines, size):
        start = self.rng.randrange(len(lines) - size)
        return [line for line in lines[start : start + size] if line.strip()]

    def check(self, holds, what):
        if not holds:
            self.failures.append(what)

    def prose(self):
        self.send(self.stretch(self.wikipedia, 10_000))

    def topic_shift(self):
        self.send(self.stretch(self.news, 15_000))

    def storm(self):
        wait_for(self.catch_up)
        wait_for(self.is_at_rest)  # after a kill it retrains, which moves neighbours too
        before = self.neighbours(STORM_WORDS)
        kind, copies = self.rng.choice(list(IDS)), self.rng.choice([2000, 100_000])
        self.send(storm(self.rng.choice(LINES), kind, copies, self.rng.random()).splitlines())
        wait_for(self.catch_up)
        kept = np.mean(
            [len(a & b) / 5 for a, b in zip(before, self.neighbours(STORM_WORDS), strict=True)]
        )
        self.check(kept >= 0.8, f"{copies} copies with {kind} left {kept:.0%} of the neighbours")

    def id_flood(self):
        ids = [letters(self.rng) for _ in range(400_000)]
        ids += ids[:5000] * 5
        self.rng.shuffle(ids)
        self.send([" ".join(ids[i : i + 8]) for i in range(0, len(ids), 8)])

    def kill(self):
        self.prose()
        self.process.kill()
        self.process.wait()
        self.stack.close()
        self.catch_up()
        self.start()
        self.write(self.unsaved)

    def full_disk(self):
        """No file may grow past a few bytes for a while."""
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (10_000, unlimited))
        self.prose()
        wait_for(lambda: self.client.get("/healthz").status_code == 503)
        resource.prlimit(self.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_for(lambda: self.client.get("/healthz").is_success)

    def neighbours(self, words, top=5):
        answers = (self.client.get("/v1/similar", params={"word": w, "top": top}) for w in words)
        return [{entry["word"] for entry in answer.raise_for_status().json()} for answer in answers]

    def keep_asking(self, done):
        while not done.wait(0.05):
            process, url = self.process, self.client.base_url.join("/v1/similar?word=king")
            try:
                self.answers[httpx.get(url, trust_env=False, timeout=60).status_code] += 1
            except httpx.TransportError:
                time.sleep(0.5)
                self.answers["during a kill" if process.returncode else "no answer"] += 1

    def sample(self):
        proc = Path(f"/proc/{self.process.pid}")
        megabytes = int((proc / "statm").read_text().split()[1]) * resource.getpagesize() / 1e6
        self.samples.append((megabytes, len(list((proc / "fd").iterdir()))))
        near = self.neighbours(WATCHED, top=40)
        lost = [
            word
            for (word, twin), found in zip(WATCHED.items(), near, strict=True)
            if twin not in found
        ]
        self.check(len(lost) <= 1, f"{lost} lost their usual neighbours")

    def run(self, events):
        self.send(self.wikipedia[:80_000])
        kinds = [self.prose, self.topic_shift, self.storm, self.id_flood, self.kill, self.full_disk]
        done = threading.Event()
        threading.Thread(target=self.keep_asking, args=[done], daemon=True).start()
        chosen = [kind for _ in range(-(-events // 6)) for kind in self.rng.sample(kinds, 6)]
        for event in chosen[:events]:
            event()
            self.sample()
            row(event.__name__, "{:.0f} MB, {} open files".format(*self.samples[-1]))
        done.set()
        time.sleep(1)
        self.stack.close()
        vectors = Vectors.load(self.model)
        self.check(self.catch_up(), "lines were lost")
        counts = {word: vectors.counts[vectors.row(word)] for word in COUNTED}
        self.check(counts == {word: self.counts[word] for word in COUNTED}, "counts are wrong")
        (early, late) = (
            np.max(part, axis=0) for part in np.array_split(self.samples[events // 3 :], 2)
        )
        self.check(late[0] < 1.25 * early[0], "memory grows")
        self.check(late[1] <= early[1] + 8, "open files grow")
        self.check(self.answers.keys() <= {200, "during a kill"}, "queries failed")
        row(
            f"{vectors.tokens_read:,} tokens",
            dict(self.answers),
            *self.failures or ["all checks hold"],
        )
        return not self.failures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--events", type=int, default=36)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        soak = Soak(Path(scratch), args.seed)
        with soak.stack:
            sys.exit(not soak.run(args.events))
