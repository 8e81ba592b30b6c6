"""Classifies short texts with `embed` in a scikit-learn pipeline. The texts are made up."""

import random

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from streamw2v import Word2Vec


class TextVectors(TransformerMixin, BaseEstimator):
    """Trains in `fit`, so that cross-validation never learns from the texts that it tests on."""

    def __init__(self, window=5, min_count=2):
        self.window = window
        self.min_count = min_count

    def fit(self, texts, labels=None):
        self.vectors_ = Word2Vec(texts, window=self.window, min_count=self.min_count).wv
        return self

    def transform(self, texts):
        return self.vectors_.embed(texts).vectors


TOPICS = {
    "billing": "invoice refund charge card payment receipt price fee",
    "delivery": "parcel courier late address tracking shipped depot box",
    "account": "login locked username reset email profile signup code",
}
FILLER = "my the is was please help with about again today"
rng = random.Random(0)
labels = rng.choices(list(TOPICS), k=300)
texts = [
    " ".join(rng.sample(rng.sample(TOPICS[label].split(), 3) + rng.sample(FILLER.split(), 4), 7))
    for label in labels
]

pipeline = make_pipeline(TextVectors(), LogisticRegression())
search = GridSearchCV(pipeline, {"textvectors__window": [2, 5]}, cv=2).fit(texts, labels)
print("accuracy ->", round(search.best_score_, 2))
for text in ("Refund my card, please!", "Parcel late again"):
    print(text.split()[0].lower(), "->", *search.predict([text]))
