"""What a user should know about a model when a run ends."""

from streamw2v.engine.live_view import LiveView
from streamw2v.model.model import Model
from streamw2v.query.explain import no_vectors

LARGE_SHARE = 0.1


def advice(model: Model) -> str | None:
    if not model.weights.averages.norms[: len(model.rows)].any():
        with LiveView(model).reading() as vectors:
            return no_vectors(vectors)
    entries, min_count = model.lexicon.entries, model.settings.min_count
    words = entries.scores[: len(model.lexicon)] == 0
    candidates = entries.counts[: len(words)][words & (entries.row_of[: len(words)] < 0)]
    share = candidates[candidates < min_count].sum() / max(model.progress.tokens_read, 1)
    if share < LARGE_SHARE:
        return None
    return (
        f"{share:.0%} of the tokens were left out, as words seen fewer than {min_count} times; "
        "train on more text, or lower --min-count."
    )
