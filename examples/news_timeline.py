"""Replays dated text a day at a time, and plots how a new word settles and an old one moves.

    python examples/news_timeline.py NEWS.tsv.xz timeline.png --new brexit --old ukraine

Each line is `YYYY-MM-DD<TAB>text`, in date order. Needs matplotlib.
"""

import argparse
from datetime import date
from itertools import groupby

import matplotlib.pyplot as plt
import numpy as np
from xopen import xopen

from streamw2v import Word2Vec

SIGHTINGS = (5, 10, 20, 40, 80, 160)


def days(path):
    with xopen(path, encoding="utf-8-sig") as lines:
        dated = (line.partition("\t") for line in lines if line.strip())
        for day, rows in groupby(dated, key=lambda row: row[0]):
            yield date.fromisoformat(day), [text for *_, text in rows]


def look(model, word):
    """The word's direction and its nearest neighbours."""
    neighbours = [other for other, _ in model.most_similar(word, topn=3)]
    return model[word] / np.linalg.norm(model[word]), neighbours


def follow(path, new, old):
    """The new word at each doubling of its sightings, and the old one at each month's start."""
    model, seen, due, settling, moving = Word2Vec(), 0, list(SIGHTINGS), {}, {}
    split = model.wv.terms
    for day, texts in days(path):
        model.train(texts)
        seen += sum(split(text).count(new) for text in texts if new in text.casefold())
        if due and seen >= due[0] and new in model:
            settling[seen], due = look(model, new), [count for count in due if count > seen]
        if (month := day.replace(day=1)) not in moving and old in model:
            moving[month] = look(model, old)
    return settling, moving


def draw(axes, history, labelled):
    places, last = list(history), list(history.values())[-1][0]
    cosines = [direction @ last for direction, _ in history.values()]
    axes.plot(places, cosines, marker="o", markevery=labelled, color="#2563eb")
    for i in labelled:
        axes.annotate(
            "\n".join(history[places[i]][1]), (places[i], cosines[i]), xytext=(0, -9),
            textcoords="offset points", ha="center", va="top", fontsize=9,
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        )  # fmt: skip
    axes.set(ylabel="cosine with its last vector shown", ylim=(min(cosines) - 0.15, 1.03))
    axes.margins(x=0.1)
    axes.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("news")
    parser.add_argument("picture")
    parser.add_argument("--new", default="brexit")
    parser.add_argument("--old", default="ukraine")
    args = parser.parse_args()
    settling, moving = follow(args.news, args.new.casefold(), args.old.casefold())
    if not (settling and moving):
        parser.exit(1, "The text must hold both words five times; choose --new and --old.\n")
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 4.5), layout="constrained")
    left.set(xscale="log", xlabel="sightings", title=f"A new word: {args.new}")
    left.set_xticks(list(settling), map(str, settling))
    left.minorticks_off()
    draw(left, settling, list(range(len(settling))))
    right.set(title=f"An old word: {args.old}")
    draw(right, moving, np.linspace(len(moving) // 10, len(moving) - 1, 5, dtype=int).tolist())
    figure.savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
