"""Training and queries through each interface, at a small size, a usual one, and ten times that.

The text is news, on which nothing was tuned. A time is of one whole process, but for HTTP, whose
server is running. `growth` is the last time over the one before it, so over 10 is a cliff.
"""

import gzip
import json
import random
import shutil
import sys
from contextlib import ExitStack
from functools import partial
from itertools import batched, cycle, islice

import msgpack
import rjieba

from harness import SHARED, measure, row, run_parts, timed, train, unpacked
from inputs import fresh_logs, with_secrets
from rigs import COMMAND
from rigs.kafka_broker import Broker
from rigs.postgres_server import Postgres
from rigs.services import serve
from spelling import embed_over_http, grown

LINES = 500, 50_000, 500_000  # of 28 words
WORDS = 10_000, 100_000, 1_000_000
PYTHON = "from streamw2v import Vectors, Word2Vec\n"
LOAD = "Vectors.load('model')"
EVENTS = "--field item --session-key user --session-time time"

# A command's arguments, or a Python program. Commands have the text on stdin too.
TRAINING = {
    "pipe": "train",
    "--replay 0": "train --replay 0",
    "--epochs 2": "train --epochs 2 text",
    "CBOW": "train --architecture cbow",
    "--loss hs": "train --loss hs",
    "--loss nce": "train --loss nce",
    "--phrases": "train --phrases",
    "--max-vocab 5000": "train --max-vocab 5000",
    "--init-from": "train --init-from start.bin",
    "gzip": "train --replay 0 text.gz",
    "one long line": "train --replay 0 line",
    "files of 50 lines": "train --replay 0 files",
    "JSON lines": "train --replay 0 --format jsonl --field text records.jsonl",
    "msgpack": "train --replay 0 --format msgpack --field text records.msgpack",
    "CSV": "train --replay 0 --format csv --field text records.csv",
    "logs with secrets": "train logs",
    "Chinese": "train --replay 0 chinese",
    "events, JSON lines": f"train --format jsonl {EVENTS} events.jsonl",
    "events, CSV": f"train --format csv {EVENTS} events.csv",
    "Kafka": "train --replay 0 --kafka {broker} --topic {topic} --until-end",
    "word2vec": "word2vec -train text -output out.bin -binary 1",
    "word2phrase": "word2phrase -train text -output out.txt",
    "Python: files": "Word2Vec(files='text', replay=0)",
    "Python: strings": "Word2Vec(open('text').readlines(), replay=0)",
    "Python: lists": "Word2Vec([line.split() for line in open('text')], replay=0)",
    "Python: a generator": "Word2Vec((line.split() for line in open('text')), replay=0)",
    "Python: Kafka": "Word2Vec(kafka='{broker}', topic='{topic}', until_end=True, replay=0)",
}
READING = {
    "tokens": "tokens",
    "embed": "embed",
    "search": "search earthquake",
    "score": "score",
    "Python: embed": f"{LOAD}.embed(open('text').readlines())",
    "Python: search": f"{LOAD}.search('earthquake', open('text'))",
    "Python: score": "Word2Vec.load('model').score(open('text'))",
}
ASKING = {
    "similar": "similar police",
    "similar --guess": "similar --guess earthquak",
    "analogy": "analogy man king woman",
    "next": "next police arrest",
    "expand": "expand goverment election",
    "evaluate": "evaluate {questions}",
    "vocab": "vocab",
    "vocab --secrets": "vocab --secrets",
    "info": "info",
    "export .bin": "export out.bin",
    "export .txt": "export out.txt",
    "export .npy": "export out.npy",
    "export .tsv": "export out.tsv",
    "export .zip": "export out.zip",
    "export --spelling": "export --spelling spelled.bin",
    "export synonyms": "export synonyms.txt",
    "similar, from .bin": "similar --model out.bin police",
    "similar, from .txt": "similar --model out.txt police",
    "publish": "publish {database} --table words_{size}",
    "publish again": "publish {database} --table words_{size}",
    **READING,
    "Python: most_similar": f"{LOAD}.most_similar('earthquak', guess=True)",
    "Python: expand": f"{LOAD}.expand('goverment election')",
    "Python: vectors": f"{LOAD}.vectors",
    "Python: export": f"{LOAD}.export('out.bin')",
    "Python: load, forget, save": "m = Word2Vec.load('model'); m.forget('oil'); m.save('model')",
    "train on": "train",
    "train --init-from": "train --model from_file --init-from out.bin",
    "forget": "forget gas",
}
ROUTES = [
    "similar?word=police",
    "similar?word=earthquak&guess=true",
    "vector?word=police",
    "analogy?a=man&b=king&c=woman",
    "next?word=police&word=arrest",
    "expand?q=goverment+election",
    "words?prefix=po",
    "map?word=police",
    "explore?q=goverment+election",
    "overview",
]


def news(folder, count):
    """After the first pass the words of each line are in a new order, so that none repeats."""
    with unpacked("news_2002_2025.tsv", folder).open() as dated:
        lines = [line.split()[1:] for line in dated]
    rng, more = random.Random(0), islice(cycle(lines), max(count - len(lines), 0))
    return [*map(" ".join, lines[:count]), *(" ".join(rng.sample(w, len(w))) for w in more)]


def write_lines(path, lines):
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in lines)


def write_inputs(folder, lines):
    rng, size = random.Random(0), sum(map(len, lines))
    write_lines(folder / "text", lines)
    write_lines(folder / "line", [" ".join(lines)])
    (folder / "text.gz").write_bytes(gzip.compress((folder / "text").read_bytes(), 1))
    (folder / "files").mkdir()
    for number, some in enumerate(batched(lines, 50, strict=False)):
        write_lines(folder / "files" / f"{number}.txt", some)
    records = [{"id": number, "text": line} for number, line in enumerate(lines)]
    write_lines(folder / "records.jsonl", map(json.dumps, records))
    (folder / "records.msgpack").write_bytes(b"".join(map(msgpack.packb, records)))
    write_lines(folder / "records.csv", ["id,text", *(f"{n},{t}" for n, t in enumerate(lines))])
    logs = fresh_logs(SHARED / "data" / "logs", size // 2, rng)
    write_lines(folder / "logs", with_secrets(logs, rng))
    words = rjieba.cut(unpacked("zh_wikipedia_raw.txt", folder).read_text().replace("\n", ""))
    write_lines(folder / "chinese", ("".join(rng.choices(words, k=14)) for _ in lines))
    # Each line is a user, whose items are its first words.
    events = [(n, word) for n, line in enumerate(lines) for word in line.split()[:8]]
    form = '{{"user": {0}, "item": "{1}", "time": {2}}}'
    events = [(user, item, 1_700_000_000 + n // 100) for n, (user, item) in enumerate(events)]
    write_lines(folder / "events.jsonl", (form.format(*event) for event in events))
    write_lines(folder / "events.csv", ["user,item,time", *(f"{u},{i},{t}" for u, i, t in events)])


def cost(name, task, folder, **values):
    task = task.format(size=folder.name, **values)
    if name.startswith("Python"):
        return measure([sys.executable, "-c", PYTHON + task], cwd=folder)
    return measure([*COMMAND, *task.split()], [folder / "text"], cwd=folder)


def report(name, seconds, last=""):
    row(name, *(f"{each:.3g}" for each in seconds), f"{seconds[-1] / seconds[-2]:.1f}", last)


def compare(tasks, folders, run):
    row("seconds", *(folder.name for folder in folders), "growth", "MB at the last")
    for name, task in tasks.items():
        costs = [run(name, task, folder) for folder in folders]
        report(name, [each.seconds for each in costs], f"{costs[-1].megabytes:.0f}")


def sized(folder, sizes):
    for size in sizes:
        (folder / str(size)).mkdir()
    return [folder / str(size) for size in sizes]


def trained(folder, *options):
    """Commands find it by their default name, and programs as `model`."""
    train(folder / "model", [folder / "text"], *options)
    (folder / "streamw2v-model").symlink_to("model")


def training(folder, _):
    folders, lines = sized(folder, LINES), news(folder, LINES[-1])
    write_lines(folder / "text", lines[-LINES[1] :])
    trained(folder)
    with Broker(folder / "kafka") as broker:
        for own, size in zip(folders, LINES, strict=True):
            write_inputs(own, lines[:size])
            measure([*COMMAND, "export", own / "start.bin"], cwd=folder)
            broker.create(own.name, 4)
            broker.send(own.name, lines[:size], range(4))

        def afresh(name, task, own):
            for _ in range(2 if own == folders[0] else 1):  # the first may compile
                shutil.rmtree(own / "streamw2v-model", ignore_errors=True)
                spent = cost(name, task, own, broker=broker.address, topic=own.name)
            return spent

        compare(TRAINING, folders, afresh)


def reading(folder, _):
    """One model, and more text."""
    folders, lines = sized(folder, LINES), news(folder, LINES[-1])
    write_lines(folder / "text", lines[: LINES[1]])
    trained(folder)
    for own, size in zip(folders, LINES, strict=True):
        write_lines(own / "text", lines[:size])
        for name in "model", "streamw2v-model":
            (own / name).symlink_to(folder / "model")
    compare(READING, folders, cost)
    with serve(folder / "model") as client:
        report("HTTP: embed", [timed(embed_over_http, client, lines[:n]) for n in LINES])


def asking(folder, _):
    """500 lines of text, and a larger model. Its words are those of news, and joins of them."""
    folders, lines, rng = sized(folder, WORDS), news(folder, 20_000), random.Random(0)
    known = list(dict.fromkeys(" ".join(lines).split()))
    for own, size in zip(folders, WORDS, strict=True):
        words = grown(known, size)
        rare = (
            " ".join(b)
            for _ in range(6)
            for b in batched(rng.sample(words, size), 20, strict=False)
        )
        write_lines(own / "text", [*lines, *rare])
        trained(own, "--max-vocab", size, "--replay", 1)
        write_lines(own / "text", lines[:500])
    with ExitStack() as stack:
        clients = [stack.enter_context(serve(own / "model")) for own in folders]
        row("seconds: the first request, and the next", *WORDS, "growth", "")
        for route in ROUTES:
            asks = [lambda c=c, r=route: c.get(f"/v1/{r}").raise_for_status() for c in clients]
            for name in route, "again":
                report(name, [*map(timed, asks)])
    with Postgres() as database:
        questions = SHARED / "data" / "eval" / "questions-words.txt"
        compare(ASKING, folders, partial(cost, database=database.url, questions=questions))


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (training, reading, asking)}, __doc__)
