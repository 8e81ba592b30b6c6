"""What the benchmarks share: the data, timing a whole process, and the independent judge."""

import argparse
import json
import lzma
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from rigs import COMMAND

SHARED = Path(__file__).resolve().parents[2] / "shared"
CACHE = Path(__file__).resolve().parents[1] / ".cache"
GENSIM = [sys.executable, str(Path(__file__).with_name("gensim_peer.py"))]

# A small parent of its own, since a process starts with its parent's peak memory as its own.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def unpacked(name, folder):
    """One of the shared texts, as a plain file."""
    packed = SHARED / "data" / f"{name}.xz"
    if not packed.exists():
        sys.exit(f"{packed} is missing; the benchmarks take their text from there.")
    if not (plain := CACHE / name).exists():  # unpacking takes longer than many a run
        CACHE.mkdir(exist_ok=True)
        with lzma.open(packed) as source, (folder / name).open("wb") as target:
            shutil.copyfileobj(source, target)
        shutil.move(folder / name, plain)
    return shutil.copy(plain, folder / name)


def measure(command, piped=(), cwd=None):
    """Runs `cat PIPED... | command`: the time from start to exit, and the peak resident memory."""
    os.sync()  # so that one run's writes are not charged to the next
    with subprocess.Popen(["cat", *piped, os.devnull], stdout=subprocess.PIPE) as cat:
        timed = [sys.executable, "-c", STOPWATCH, *map(str, command)]
        done = subprocess.run(timed, stdin=cat.stdout, capture_output=True, text=True, cwd=cwd)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr[-2000:]}")
    seconds, peak = map(float, done.stdout.split())
    return Cost(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def train(model, piped, *options):
    """Trains a new model from a pipe."""
    shutil.rmtree(model, ignore_errors=True)
    return measure([*COMMAND, "train", "--model", model, *options], piped)


def warm_up(model, corpus, *options):
    """Fills the compile cache for these options."""
    sample = model.with_name("warm-up.txt")
    with corpus.open("rb") as lines:
        sample.write_bytes(b"".join(lines.readlines(20_000_000)))
    train(model, [sample], *options)


def exported(model):
    measure([*COMMAND, "export", "--model", model, model.with_suffix(".bin")])
    return model.with_suffix(".bin")


def timed(function, *arguments):
    began = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - began


def alternate(runs, rounds):
    """Each named run's median cost, taking them in turn so that all meet the same noise."""
    costs = [[run() for run in runs.values()] for _ in range(rounds)]
    return {
        name: Cost(*map(statistics.median, zip(*own, strict=True)))
        for name, own in zip(runs, zip(*costs, strict=True), strict=True)
    }


def judge(*arguments):
    command = [sys.executable, SHARED / "tools" / "judge.py", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def task(*arguments):
    """tasks.py runs the `streamw2v` on PATH, which must be this environment's."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [sys.executable, SHARED / "tools" / "tasks.py", *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PATH": path}))


def row(*cells):
    """Prints a line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def run_parts(parts, description):
    """The command line of a benchmark with named parts, each called as part(folder, rounds)."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.parts) - parts.keys():
        parser.error(f"there is no part {unknown.pop()}")
    for name in args.parts or parts:
        print(f"\n{name}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder), args.rounds)
