"""What raw input costs: whole-process time of `train --replay 0` on each kind, from a pipe.

    python benchmarks/inputs.py ../shared/data/wikipedia.txt.xz ../shared/data/logs

Every input is made from those two, and the Chinese from zh_wikipedia_raw.txt.xz beside the corpus.
Its words are shuffled afresh for each pass, so that no clause comes from a cache. Japanese and Thai
are random runs of a few words. The Cyrillic and accented texts are the English one with its
letters replaced: they have the bytes of Russian and French, but English word statistics.
"""

import argparse
import base64
import json
import random
import re
import statistics
import string
import tempfile
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import quote_plus

import rjieba
from xopen import xopen

import harness
from streamw2v import Vectors

CYRILLIC = str.maketrans(string.ascii_lowercase, "абцдефгхийклмнопярстувшжыз")
ACCENTED = str.maketrans("eac", "éàç")
LEAKS = [
    "password={0}",
    '{{"api_key": "{0}"}}',
    "Authorization: Bearer {0}",
    "postgres://app:{0}@db/shop",
    "card {1} {2} {3} {4}",
]
QUERY_WORDS = [
    "café",
    "crème",
    "手机壳",
    "支付失败",
    "usb",
    "cable",
    "red",
    "shoes",
    "a@example.com",
]
COMMON_HAN = "的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会可主发年动"
JAPANESE = "東京 会社 天気 電車 コーヒー ホテル 新しい 行き 食べ ます です した から は が を に の"
THAI = "ภาษา ไทย ทำงาน ที่ บ้าน ประเทศ โรงเรียน กิน ข้าว น้ำ เมือง ใหญ่ และ ของ ใน เป็น มี อากาศ ดี"
CHINESE_PASSES = 30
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


def with_secrets(lines: Iterator[str], rng: random.Random) -> Iterator[str]:
    """Each line gets a new made-up secret, and a query in one of two kinds of escapes."""
    for line in lines:
        secret = base64.b64encode(rng.randbytes(rng.choice([9, 12, 30]))).decode()
        digits = tuple(rng.randrange(1000, 10_000) for _ in range(4))
        leak = rng.choice(LEAKS).format(secret, *digits)
        query = " ".join(rng.choices(QUERY_WORDS, k=2))
        escaped = quote_plus(query) if rng.random() < 0.5 else json.dumps(query + "\nretrying")
        yield f"{line} {leak} q={escaped}"


def fresh_chinese(lines: list[str], rng: random.Random) -> Iterator[str]:
    """Each line with its words and signs in a new order, many times over."""
    cut = [rjieba.cut(line) for line in lines]
    return ("".join(rng.sample(words, len(words))) for words in cut * CHINESE_PASSES)


def unspaced(words: str, stop: str, rng: random.Random) -> Iterator[str]:
    for _ in range(50_000):
        yield "".join("".join(rng.choices(words.split(), k=8)) + stop for _ in range(5))


def chinese_dictionary(rng: random.Random) -> Iterator[str]:
    """Entries such as a shop's catalogue has, with Latin letters and digits among the Han."""
    for _ in range(16_000):
        han = "".join(rng.choices(COMMON_HAN, k=rng.randint(1, 3)))
        latin = "".join(rng.choices(string.ascii_uppercase, k=2)) + str(rng.randrange(100))
        yield rng.choice([han + latin, latin + han, f"{han} {latin}"]) + " 100"


def make_inputs(corpus: Path, logs: Path, folder: Path, names: set[str]) -> None:
    lines = read_lines(corpus)
    size = sum(map(len, lines))
    makers: dict[str, Callable[[], Iterator[str]]] = {
        "english": lambda: iter(lines),
        "jsonl": lambda: (json.dumps({"id": i, "text": line}) for i, line in enumerate(lines)),
        "prose": lambda: punctuated(lines, random.Random(0)),
        "cyrillic": lambda: punctuated([t.translate(CYRILLIC) for t in lines], random.Random(0)),
        "accented": lambda: punctuated([t.translate(ACCENTED) for t in lines], random.Random(0)),
        "logs": lambda: fresh_logs(logs, size, random.Random(0)),
        "secrets": lambda: with_secrets(
            fresh_logs(logs, size * 7 // 10, random.Random(0)), random.Random(0)
        ),
        "chinese": lambda: fresh_chinese(
            read_lines(corpus.with_name("zh_wikipedia_raw.txt.xz")), random.Random(0)
        ),
        "japanese": lambda: unspaced(JAPANESE, "。", random.Random(0)),
        "thai": lambda: unspaced(THAI, " ", random.Random(0)),
        "dictionary": lambda: chinese_dictionary(random.Random(0)),
    }
    for name in names:
        if not (folder / name).exists():
            (folder / name).write_text("\n".join(makers[name]()) + "\n", encoding="utf-8")


def read_lines(path: Path) -> list[str]:
    with xopen(path, encoding="utf-8") as file:
        return file.read().splitlines()


def train(path: Path, options: list[str]) -> tuple[float, int]:
    """Seconds, and tokens read."""
    options = [option.format(folder=path.parent) for option in options]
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
    "secrets": ("secrets", []),
    "mask": ("logs", ["--mask", r"(?<=user )\w+"]),
    "mask-every-line": ("logs", ["--mask", r"request=\S+"]),
    "japanese": ("japanese", []),
    "thai": ("thai", []),
    "chinese": ("chinese", ["--threads", "2"]),
    "chinese-one-thread": ("chinese", ["--threads", "1"]),
    "user-dict": ("chinese", ["--user-dict", "{folder}/dictionary"]),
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
        needed = {"dictionary", *(RUNS[name][0] for name in args.only)}
        make_inputs(args.corpus, args.logs, folder, needed)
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
