"""Similar items from browsing sessions. The sessions are made up: each stays near one aisle."""

import random

from streamw2v import Word2Vec

AISLES, ITEMS_PER_AISLE = 40, 50
rng = random.Random(0)


def session():
    home = rng.randrange(AISLES)
    aisles = (home if rng.random() < 0.8 else rng.randrange(AISLES) for _ in range(8))
    return [1000 * (aisle + 1) + rng.randrange(ITEMS_PER_AISLE) for aisle in aisles]


# Order within a session means little, so the whole window counts. No item is a stop word.
model = Word2Vec(window=8, fixed_window=True, ns_exponent=0.0, sample=0, tokenizer="whitespace")
for _day in range(3):
    model.train(session() for _ in range(20_000))

for item in (7012, 23040):
    print(item, "->", *(other for other, _ in model.most_similar(item, topn=5)))
basket = model.embed([[7012, 7030, 23040]]).vectors[0]
print("basket ->", *(other for other, _ in model.most_similar(basket, topn=5)))
