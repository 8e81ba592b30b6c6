"""A stream, a trainer, and a document search that learns a new term as it appears.

Run it with `python examples/live_search.py`. The stream is made-up support chat. Halfway through,
customers start to write "faceid", a word that no help article holds.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

ARTICLES = [
    "Reset your password",
    "What to do when your login is locked",
    "Download an invoice",
    "Get a refund for a double charge",
    "Track a parcel",
    "Change the address of a delivery",
]
# What customers write about, and what they say of it.
SUBJECTS = {
    "account": ("password login username pin", "forgot reset expired rejected locked"),
    "billing": ("invoice refund charge receipt", "paid doubled overdue taxed billed"),
    "shipping": ("parcel delivery package shipment", "late lost damaged tracked arrived"),
}

rng = random.Random(0)


def message(things, verbs):
    first, second = rng.sample(verbs.split(), 2)
    return f"My {rng.choice(things.split())} {first} and {second} again\n"


def ask(url, route, **parameters):
    direct = build_opener(ProxyHandler({}))
    with direct.open(f"{url}/v1/{route}?{urlencode(parameters)}") as answer:
        return json.load(answer)


def search(url, query):
    """Scores each article by the weights of the expanded query's terms that it holds."""
    weights = {term["term"]: term["weight"] for term in ask(url, "expand", q=query, top=5)["terms"]}
    scores = {title: sum(weights.get(w, 0) for w in title.lower().split()) for title in ARTICLES}
    found = sorted(filter(scores.get, scores), key=scores.get, reverse=True)
    return list(weights), [f"{scores[title]:.2f}  {title}" for title in found]


def show(url, query, patience):
    """Repeats the search until it finds something, for at most `patience` seconds."""
    started = time.monotonic()
    terms, results = search(url, query)
    while not results and time.monotonic() - started < patience:
        time.sleep(0.02)
        terms, results = search(url, query)
    print(f"  {time.monotonic() - started:.2f} s later, {query!r} searches for {', '.join(terms)}:")
    for line in results or ["no results"]:
        print(f"    {line}")


def story(trainer, url):
    def chat(count):
        return [message(*rng.choice([*SUBJECTS.values()])) for _ in range(count)]

    def stream(messages):
        trainer.stdin.writelines(rng.sample(messages, len(messages)))
        trainer.stdin.flush()

    print("The stream brings 20,000 chat messages.")
    stream(chat(20_000))
    show(url, "username", patience=60)  # the first run compiles its kernels
    show(url, "faceid", patience=0)

    print("The stream starts to use that word, in 100 of its next 500 messages.")
    stream(chat(400) + [message("faceid", SUBJECTS["account"][1]) for _ in range(100)])
    show(url, "faceid", patience=60)


def main():
    with tempfile.TemporaryDirectory() as model:
        # With so few words, every one is frequent; --sample 0 keeps them all.
        options = ["--model", model, "--serve", "127.0.0.1:0", "--sample", "0"]
        with subprocess.Popen(
            [sys.executable, "-m", "streamw2v", "train", *options],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"STREAMW2V_TOKEN": ""},
            text=True,
        ) as trainer:
            for line in trainer.stderr:
                print(line, end="", file=sys.stderr)
                if address := re.match(r"Serving on (\S+)", line):
                    story(trainer, address[1])
                    break
            trainer.communicate()
        return trainer.returncode


if __name__ == "__main__":
    sys.exit(main())
