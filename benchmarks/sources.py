"""What reading costs: tables against JSON lines, followed files, a huge record, small files.

    python benchmarks/sources.py formats following idle huge-record small-files plain

`plain` also runs another checkout, such as the last release, if BASELINE names its folder.
CORPUS may name a plain text file to use in place of the Wikipedia text.
"""

import csv
import json
import os
import random
import shutil
import statistics
import time
from functools import partial
from pathlib import Path

import harness
from rigs import COMMAND
from rigs.services import running, service, wait_for

FAST = ["--replay", "0"]  # so that training hides as little of the reading as it can
SMALL_FILES = 10_000
IDLE_FILES = 1000
IDLE_SECONDS = 10


def train_files(model, *arguments, piped=(), checkout=None):
    shutil.rmtree(model, ignore_errors=True)
    command = [*COMMAND, "train", "--model", model, *FAST, *arguments]
    elsewhere = ["env", f"PYTHONPATH={checkout}"] if checkout else []
    return harness.measure([*elsewhere, *command], piped, cwd=model.parent)


def wikipedia(folder):
    return Path(os.environ.get("CORPUS") or harness.unpacked("wikipedia.txt", folder))


def save_as_records(folder, name, texts):
    """The same records as JSON lines and as CSV. Returns the options that train on each."""
    records = [
        {"time": f"2024-01-31T12:00:{k % 60:02}Z", "user": k % 5000, "level": "info", "text": text}
        for k, text in enumerate(texts)
    ]
    with (folder / f"{name}.jsonl").open("w") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)
    with (folder / f"{name}.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, records[0])
        writer.writeheader()
        writer.writerows(records)
    return {
        kind: [folder / f"{name}.{kind}", "--format", kind, "--field", "text"]
        for kind in ("jsonl", "csv")
    }


def formats(folder, rounds):
    lines = wikipedia(folder).read_text()[:20_000_000].splitlines()
    words = " ".join(lines).split()[:2_000_000]
    shapes = {
        "paragraphs, in quotes": [line.replace(" and ", ', "and" ') for line in lines],
        "four words a row": [" ".join(words[k : k + 4]) for k in range(0, len(words), 4)],
    }
    harness.row("records", "JSON lines, s", "CSV, s", "CSV / JSON lines")
    for shape, texts in shapes.items():
        options = save_as_records(folder, "records", texts)
        runs = {kind: partial(train_files, folder / "model", *o) for kind, o in options.items()}
        runs["csv"]()  # fills the compile cache
        jsonl, table = (cost.seconds for cost in harness.alternate(runs, rounds).values())
        harness.row(shape, f"{jsonl:.2f}", f"{table:.2f}", f"{table / jsonl:.2f}")


def plain(folder, rounds):
    corpus, model = wikipedia(folder), folder / "model"
    checkouts = {"this": None, "baseline": os.environ.get("BASELINE")}
    runs = {}
    for name, checkout in checkouts.items():
        if checkout or name == "this":
            runs[f"file, {name}"] = partial(train_files, model, corpus, checkout=checkout)
            runs[f"pipe, {name}"] = partial(train_files, model, piped=[corpus], checkout=checkout)
            runs[f"file, {name}"]()
    harness.row("input", "seconds", "MB")
    for name, cost in harness.alternate(runs, rounds).items():
        harness.row(name, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")


def huge_record(folder, rounds):
    text = wikipedia(folder).read_text()[:1_000_000].replace("\n", " ")
    values = {
        "short text": text,
        "60 MB of text": text * 60 + " 😀",
        "60 MB of tokens": text.split() * 40,
    }
    harness.row("record", "MB in the file", "peak MB, 1 thread", "peak MB, 8 threads")
    for name, value in values.items():
        path = folder / "huge.jsonl"
        path.write_text(json.dumps({"text": value}) + "\n")
        options = [path, "--format", "jsonl", "--field", "text", "--threads"]
        peaks = [train_files(folder / "model", *options, n).megabytes for n in (1, 8)]
        harness.row(name, f"{path.stat().st_size / 1e6:.0f}", *(f"{peak:.0f}" for peak in peaks))


def small_files(folder, rounds):
    text, tree = wikipedia(folder).read_text()[: SMALL_FILES * 1000], folder / "tree"
    tree.mkdir()
    for number in range(SMALL_FILES):
        (tree / f"{number}.txt").write_text(text[number * 1000 : (number + 1) * 1000] + "\n")
    (folder / "whole.txt").write_text(text)
    inputs = {"one file": folder / "whole.txt", f"{SMALL_FILES:,} files": tree}
    runs = {name: partial(train_files, folder / "model", path) for name, path in inputs.items()}
    runs["one file"]()
    harness.row("input", "seconds", "MB")
    for name, cost in harness.alternate(runs, rounds).items():
        harness.row(name, f"{cost.seconds:.2f}", f"{cost.megabytes:.0f}")


def idle_logs(folder):
    logs = folder / "logs"
    logs.mkdir()
    for number in range(IDLE_FILES):
        (logs / f"service{number}.log").write_text(f"service {number} has started\n")
    return logs


def training(folder, *arguments):
    return ["train", "--fresh", "--model", folder / "model", *FAST, *arguments]


def following(folder, rounds):
    """From a line's write until a query to the trainer knows its new word."""
    logs, rng = idle_logs(folder), random.Random(0)
    options = ["--follow", logs, "--min-count", "1", "--serve", "127.0.0.1:0"]

    def seconds_until_known(path, word):
        began = time.monotonic()
        with path.open("a") as log:
            log.write(f"service {word} has started\n" * 20)
        wait_for(lambda: client.get("/v1/similar", params={"word": word}).is_success)
        return time.monotonic() - began

    with service(*training(folder, *options)) as client:
        seconds_until_known(logs / "last.log", "ready")
        time.sleep(3)
        waits = []
        for _ in range(10 * rounds):
            time.sleep(rng.random() / 2)
            word = "".join(rng.choices("abcdefgh", k=6)) + "ing"
            waits.append(seconds_until_known(rng.choice(sorted(logs.iterdir())), word))
    harness.row("files", "lines", "median, s", "longest, s")
    harness.row(IDLE_FILES, len(waits), f"{statistics.median(waits):.2f}", f"{max(waits):.2f}")


def cpu_seconds(process):
    """Linux only."""
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def idle(folder, rounds):
    """A silent pipe shows what the trainer costs by itself."""
    logs = idle_logs(folder)
    inputs = {
        "a silent pipe": [],
        f"{IDLE_FILES} files in a directory": ["--follow", logs],
        f"{IDLE_FILES} named files": ["--follow", *logs.iterdir()],
    }
    harness.row("input", "% of a core")
    for name, arguments in inputs.items():
        with running(*training(folder, *arguments)) as process:
            time.sleep(5)
            before = cpu_seconds(process)
            time.sleep(IDLE_SECONDS)
            harness.row(name, f"{100 * (cpu_seconds(process) - before) / IDLE_SECONDS:.1f}")


if __name__ == "__main__":
    parts = {"formats": formats, "following": following, "idle": idle, "plain": plain}
    harness.run_parts(parts | {"huge-record": huge_record, "small-files": small_files}, __doc__)
