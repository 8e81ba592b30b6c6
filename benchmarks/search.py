"""Measures `search`, `score` and expansion: quality, speed and memory.

    python benchmarks/search.py quality   # some minutes; the judge starts a process for each query
    python benchmarks/search.py speed memory long_line expansion

The log is the six Loghub samples, repeated with fresh digits. Times are of whole processes that
read a pipe, except those of expansion.
"""

import random
import re
import statistics
import time
from collections import Counter
from functools import partial

from harness import SHARED, alternate, measure, row, run_parts, task, train, unpacked
from rigs import COMMAND
from rigs.handmade import random_rows, save_model

LOGS = sorted((SHARED / "data" / "logs").glob("*.log"))
COLLECTIONS = sorted((SHARED / "data" / "search").iterdir())
LINES = 1_200_000
PASTED = "Dec 10 07:07:45 LabSZ sshd[24206]: Failed password for root from 52.80.34.196 port 36060"
TASKS = {
    "search, two words": ["search", "connection failed"],
    "search, a pasted line": ["search", PASTED],
    "score": ["score"],
}


def quality(_folder, _rounds):
    each = [task("search", folder) for folder in COLLECTIONS]
    row("mean average precision", *(folder.name for folder in COLLECTIONS), "mean")
    for name in each[0]:
        figures = [one[name] for one in each]
        row(name, *figures, f"{statistics.mean(figures):.3f}")
    for name, figure in task("logs", *LOGS).items():
        row(f"logs: {name}", figure)


def log_and_model(folder):
    """A log of LINES lines, and a model of it."""
    sample = b"".join(path.read_bytes().rstrip() + b"\n" for path in LOGS)
    rng, log = random.Random(0), folder / "log"
    with log.open("wb") as file:
        for _ in range(LINES // sample.count(b"\n")):
            # The digits that times and addresses start with stay, so that those remain valid.
            digits = bytes.maketrans(b"6789", bytes(rng.choices(b"3456789", k=4)))
            file.write(sample.translate(digits))
    train(folder / "model", [log])
    return log, folder / "model"


def speed(folder, rounds):
    log, model = log_and_model(folder)
    (small := folder / "small").write_text(PASTED + "\n")
    runs = {
        (name, piped): partial(measure, [*COMMAND, *task, "--model", model], [piped])
        for name, task in TASKS.items()
        for piped in (log, small)
    }
    for name in TASKS:
        runs[name, small]()  # fills the compile cache
    costs = alternate(runs, rounds)
    row("", "lines a second", "MB", "seconds for one line")
    for name in TASKS:
        seconds, megabytes = costs[name, log]
        row(name, f"{LINES / seconds:,.0f}", round(megabytes), f"{costs[name, small].seconds:.2f}")


def memory(folder, _rounds):
    """The second input has a new word in every line."""
    log, model = log_and_model(folder)
    letters = str.maketrans("0123456789", "ghjklmnpqr")
    with (novel := folder / "novel").open("w") as file:
        file.writelines(f"connection {str(n).translate(letters)} closed\n" for n in range(LINES))
    row("MB", f"{LINES:,} lines", "four times as many")
    for piped in log, novel:
        for name in "search, two words", "score":
            command = [*COMMAND, *TASKS[name], "--model", model]
            row(f"{name}; {piped.name}", *(round(measure(command, [piped] * n)[1]) for n in (1, 4)))


def long_line(folder, _rounds):
    """30 MB of Wikipedia with no line end, beside a line of two words."""
    with unpacked("wikipedia.txt", folder).open(encoding="utf-8") as file:
        text = file.read(30_000_000)
    (lines := folder / "lines").write_text(text, "utf-8")
    train(folder / "model", [lines], "--replay", 0)
    (long := folder / "long").write_text(text.replace("\n", " ") + "\n", "utf-8")
    (short := folder / "short").write_text("electric guitar\n")
    row("", "seconds", "MB", "MB for a short line")
    for name in ["search", "guitar"], ["score"], ["embed"]:
        command = [*COMMAND, *name, "--model", folder / "model"]
        (seconds, megabytes), least = measure(command, [long]), measure(command, [short])
        row(name[0], f"{seconds:.1f}", round(megabytes), round(least.megabytes))


def expansion(folder, _rounds):
    """Wikipedia's 100,000 most frequent words, with random vectors, and real queries."""
    with unpacked("wikipedia.txt", folder).open(encoding="utf-8") as lines:
        counts = dict(Counter(word for line in lines for word in line.split()).most_common(100_000))
    vectors = save_model(folder / "model", [*counts], random_rows(100_000, 100), [*counts.values()])
    queries = [
        line.partition("\t")[0]
        for collection in COLLECTIONS
        for line in (collection / "queries.tsv").read_text().splitlines()
    ]
    kinds = {
        "three words": [" ".join(re.findall(r"\w{4,}", query)[-3:]) for query in queries],
        "whole queries": queries,
        "whole, with a typo": [re.sub(r"(\w{4})\w(\w{3})", r"\1\2", q, count=1) for q in queries],
        "10,000 characters": [" ".join(queries)[:10_000]] * 3,
    }
    vectors.expand(" ".join(queries[:9]))  # builds the indexes
    row("", "words", "median ms", "95th percentile")
    for name, texts in kinds.items():
        times = []
        for text in texts:
            began = time.perf_counter()
            vectors.expand(text)
            times.append(1000 * (time.perf_counter() - began))
        words = statistics.median(len(text.split()) for text in texts)
        slow = sorted(times)[len(times) * 95 // 100]
        row(name, round(words), f"{statistics.median(times):.1f}", f"{slow:.1f}")
    command = [*COMMAND, "expand", queries[0], "--model", folder / "model"]
    row("the command, in seconds", f"{measure(command).seconds:.2f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, speed, memory, long_line, expansion)}
    run_parts(parts, __doc__.splitlines()[0])
