"""What raw input costs: whole-process time of `train --replay 0` on each kind, from a pipe.

    python benchmarks/inputs.py ../shared/data/wikipedia.txt.xz ../shared/data/logs

Every input is made from those two. The Cyrillic and accented texts are the English one with its
letters replaced: they have the bytes of Russian and French, but English word statistics.
"""

import argparse
import json
import random
import re
import statistics
import string
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

from xopen import xopen

import harness
from streamw2v import Vectors

CYRILLIC = str.maketrans(string.ascii_lowercase, "абцдефгхийклмнопярстувшжыз")
ACCENTED = str.maketrans("eac", "éàç")
SEPARATORS = [" "] * 40 + [", ", ", ", ", ", ". ", ". ", "-", "’s ", " (", ") ", " «", "» ", " — "]


def punctuated(lines: list[str], rng: random.Random) -> Iterator[str]:
    for line in lines:
        words = [word.title() if rng.random() < 0.15 else word for word in line.split()]
        gaps = rng.choices(SEPARATORS, k=len(words))
        yield "".join(word + gap for word, gap in zip(words, gaps, strict=True))


def fresh_logs(folder: Path, size: int, rng: random.Random) -> Iterator[str]:
    """Real lines, each with new digits throughout and a new id of one of four kinds."""
    lines = [
        line for path in sorted(folder.glob("*.log")) for line in path.read_text().splitlines()
    ]
    forms = [re.sub(r"\d", "%s", line.replace("%", "%%")) for line in lines]
    ids: list[Callable[[], object]] = [
        lambda: uuid.UUID(int=rng.getrandbits(128)),
        lambda: rng.randbytes(8).hex(),
        lambda: rng.getrandbits(48),
        lambda: "".join(rng.choices(string.ascii_letters + string.digits, k=20)),
    ]
    while size > 0:
        form = rng.choice(forms)
        line = form % tuple(rng.choices(string.digits, k=form.count("%s")))
        line += f" request={rng.choice(ids)()}"
        size -= len(line) + 1
        yield line


def make_inputs(corpus: Path, logs: Path, folder: Path) -> None:
    with xopen(corpus, encoding="utf-8") as file:
        lines = file.read().splitlines()
    makers: dict[str, Callable[[], Iterator[str]]] = {
        "english": lambda: iter(lines),
        "jsonl": lambda: (json.dumps({"id": i, "text": line}) for i, line in enumerate(lines)),
        "prose": lambda: punctuated(lines, random.Random(0)),
        "cyrillic": lambda: punctuated([t.translate(CYRILLIC) for t in lines], random.Random(0)),
        "accented": lambda: punctuated([t.translate(ACCENTED) for t in lines], random.Random(0)),
        "logs": lambda: fresh_logs(logs, sum(map(len, lines)), random.Random(0)),
    }
    for name, make in makers.items():
        if not (folder / name).exists():
            (folder / name).write_text("\n".join(make()) + "\n", encoding="utf-8")


def train(path: Path, options: list[str]) -> tuple[float, int]:
    """Seconds, and tokens read."""
    with tempfile.TemporaryDirectory() as model:
        cost = harness.train(model, [path], "--replay", "0", *options)
        return cost.seconds, Vectors.load(model).tokens_read


RUNS = {  # name: input, options
    "whitespace": ("english", ["--tokenizer", "whitespace"]),
    "words": ("english", []),
    "jsonl": ("jsonl", ["--format", "jsonl", "--field", "text"]),
    "prose": ("prose", []),
    "cyrillic": ("cyrillic", []),
    "accented": ("accented", []),
    "logs": ("logs", []),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="lower-case English, a paragraph a line")
    parser.add_argument("logs", type=Path, help="a folder of *.log files")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, help="a folder in which to keep the inputs made")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        make_inputs(args.corpus, args.logs, folder)
        train(next(args.logs.glob("*.log")), [])  # warms the compile cache
        rounds = [
            {name: train(folder / RUNS[name][0], RUNS[name][1]) for name in args.only}
            for _ in range(args.repeats)
        ]
        print("| input | seconds | ns a token | ns a byte |\n|---|---|---|---|")
        for name in args.only:
            seconds = statistics.median(results[name][0] for results in rounds)
            tokens, size = rounds[0][name][1], (folder / RUNS[name][0]).stat().st_size
            cells = f"{seconds:.2f} | {seconds / tokens * 1e9:.0f} | {seconds / size * 1e9:.1f}"
            print(f"| {name} | {cells} |")


if __name__ == "__main__":
    main()
