"""What a user should know about a model when a run ends."""

from streamw2v.engine.engine import Engine

LARGE_SHARE = 0.1


def advice(engine: Engine) -> str | None:
    model = engine.model
    if not model.has_vectors:
        from streamw2v.query.explain import no_vectors

        return engine.view.query(no_vectors)
    entries, min_count = model.lexicon.entries, model.settings.min_count
    words = entries.scores[: len(model.lexicon)] == 0
    candidates = entries.counts[: len(words)][words & (entries.row_of[: len(words)] < 0)]
    share = candidates[candidates < min_count].sum() / max(model.progress.tokens_read, 1)
    if share < LARGE_SHARE:
        return None
    return (
        f"{share:.0%} of the tokens were left out, as words seen fewer than {min_count} times; "
        "train on more text, or start over with --fresh and a lower --min-count."
    )
