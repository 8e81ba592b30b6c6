"""Input for several workers, and what a model has made of it."""

from streamw2v.model.lexicon import words_of
from streamw2v.model.model import Model
from streamw2v.settings import Settings


def written(folder, lines, files, name="part"):
    """Deals the lines out to new files."""
    paths = [folder / f"{name}{number}.txt" for number in range(files)]
    for number, path in enumerate(paths):
        path.write_text("".join(f"{line}\n" for line in lines[number::files]))
    return paths


def blank_model(**settings):
    usual = {"tokenizer": "whitespace", "max_vocab": 10_000, "batch_words": 2000}
    return Model(Settings.of(usual | settings))


def vocabulary(model):
    entries, ids = model.lexicon.entries, model.rows.ids
    return dict(zip(words_of(entries, ids), entries.counts[ids].tolist(), strict=True))


def totals_of(model):
    return model.progress.tokens_read, model.progress.records_read, vocabulary(model)


def open_sessions(model):
    heads, items = model.sessions.export(model.lexicon)
    return {head[0]: (head, own) for head, own in zip(heads.tolist(), items.tolist(), strict=True)}
