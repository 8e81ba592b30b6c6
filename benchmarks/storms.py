"""What floods of one line do to a model, with default settings."""

import random
import shutil
from functools import partial
from itertools import islice
from string import ascii_lowercase

import numpy as np

from harness import SHARED, alternate, measure, row, run_parts, train, unpacked, warm_up
from rigs import COMMAND
from streamw2v import Vectors, Word2Vec

LINES = [
    "error connection refused by database server while retrying payment request {}",
    "disk failure on volume {} backup aborted",
    "{} warning thread pool exhausted queue overflow worker killed {} restart scheduled",
]


def letters(rng):
    return "".join(rng.choices(ascii_lowercase, k=9))


IDS = {
    "exact": lambda rng: "",
    "numbers": lambda rng: f"{rng.randrange(10_000)} {rng.randrange(10**9)}",
    "hashes": lambda rng: f"req-{rng.getrandbits(48):012x}",
    "200 hosts": lambda rng: f"web{rng.randrange(200)}",
    "random letters": letters,
    "500 names": lambda rng: letters(random.Random(rng.randrange(500))),
}


def storm(line, kind, copies, seed=0):
    rng = random.Random(seed)
    return "".join(line.format(IDS[kind](rng), IDS[kind](rng)) + "\n" for _ in range(copies))


def prose(folder, tokens=5_000_000):
    with unpacked("wikipedia.txt", folder).open() as lines:
        (folder / "prose").write_text("".join(islice(lines, tokens // 80)))
    return folder / "prose"


def go_on(model, text):
    (part := model.with_name("part")).write_text(text)
    measure([*COMMAND, "train", "--model", model], [part])
    return Vectors.load(model)


def changed_share(before, after, words, top=5):
    near = [
        [{w for w, _ in v.most_similar(word, topn=top)} for word in words] for v in (before, after)
    ]
    return np.mean([len(old - new) / top for old, new in zip(*near, strict=True)])


def neighbours(folder, _):
    """The share of the five nearest neighbours of the line's words that change."""
    train(folder / "base", [prose(folder)])
    before = Vectors.load(folder / "base")
    row("ids", "copies", *(f"line {n + 1}" for n in range(len(LINES))))
    for kind in IDS:
        for copies in (2000, 1_000_000):
            shares = []
            for line in LINES:
                shutil.rmtree(model := folder / "model", ignore_errors=True)
                shutil.copytree(folder / "base", model)
                after = go_on(model, storm(line, kind, copies))
                shares.append(
                    changed_share(before, after, [w for w in line.split() if w in before])
                )
            row(kind, f"{copies:,}", *(f"{share:.0%}" for share in shares))


def vocabulary(folder, _):
    train(folder / "model", [prose(folder)], "--max-vocab", 20_000)
    before, rng = set(Vectors.load(folder / "model")), random.Random(0)
    ids = [letters(rng) for _ in range(20_000)] * 6
    rng.shuffle(ids)
    flood = "".join(" ".join(ids[i : i + 10]) + "\n" for i in range(0, len(ids), 10))
    after = go_on(folder / "model", storm(LINES[0], "exact", 4_000_000) + flood)
    row(
        "of 20,000 words, survive 4M copies and an id flood",
        f"{np.mean([w in after for w in before]):.1%}",
    )


def speed(folder, rounds):
    texts = {"prose": prose(folder, 10_000_000)}
    for kind in ("exact", "hashes", "500 names"):
        (path := folder / kind).write_text(storm(LINES[0], kind, 1_000_000))
        texts[kind] = path
    warm_up(folder / "model", texts["prose"])
    for options in ([], ["--replay", 0]):
        runs = {
            name: partial(train, folder / name.upper(), [t], *options) for name, t in texts.items()
        }
        costs = alternate(runs, rounds)
        rates = {n: Vectors.load(folder / n.upper()).tokens_read / costs[n].seconds for n in texts}
        for name, rate in rates.items():
            row(
                name, *options, f"{rate / 1e6:.1f}M tokens/s", f"{rate / rates['prose']:.1f}x prose"
            )


def small_logs(*_):
    """Trained on 2,000 lines alone: the share of a template's lines that `embed` puts nearest."""
    for log in sorted((SHARED / "data" / "logs").glob("*.log")):
        lines = log.read_text(errors="replace").splitlines()
        templates = np.array(log.with_suffix(".templates").read_text().split())
        model = Word2Vec(lines)
        vectors = model.embed(lines).vectors
        cosines = vectors @ vectors.T
        same = templates[:, None] == templates
        sizes = same.sum(axis=1)
        ranks = np.argsort(np.argsort(-cosines, axis=1), axis=1)
        found = ((ranks < sizes[:, None]) & same).sum(axis=1) / sizes
        by_template = [found[templates == name].mean() for name in set(templates[sizes > 1])]
        row(log.stem, f"{len(model)} words", f"{np.mean(by_template):.3f}")


if __name__ == "__main__":
    parts = (neighbours, vocabulary, speed, small_logs)
    run_parts({part.__name__: part for part in parts}, __doc__)
