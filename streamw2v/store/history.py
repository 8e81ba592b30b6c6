"""What a model has read, without its vectors: every token's count, and the replay buffer."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.lexicon import SAVED_ARRAYS, Lexicon
from streamw2v.model.replay import Replay
from streamw2v.store import journal
from streamw2v.store.reader import ModelDirectory

RECENT_TOKENS = 4_000_000  # more would make `score` slow to start

_ARRAYS = [*SAVED_ARRAYS, "replay", "replay_written"]


class History(NamedTuple):
    lexicon: Lexicon  # a trainer may go on adding to its entries, but their ids stay
    counts: Array  # by id
    recent: Array  # the replay buffer's last ids, oldest first


def history_of(lexicon: Lexicon, replay: Replay) -> History:
    """A copy. Of a model that is being trained, take it between two blocks."""
    ring, head = replay.ids, replay.written % max(len(replay.ids), 1)
    newer = ring[:head][-RECENT_TOKENS:]
    older = ring[max(head, len(ring) - RECENT_TOKENS + len(newer)) :]
    counts = lexicon.entries.counts[: len(lexicon)].copy()
    return History(copy(lexicon), counts, np.concatenate([older, newer]))


def history_of_words(words: Sequence[str], counts: Array) -> History:
    """All that is known from a word2vec file, or from a model's public files."""
    lexicon = Lexicon()
    ids = lexicon.add_words("\n".join(words).encode(errors="replace"))
    return History(lexicon, np.bincount(ids, counts), np.empty(0, np.int32))


def read_history(directory: ModelDirectory) -> History:
    """As it was last saved. Only the model's owner may read these files."""

    def read() -> History:
        checkpoint, lexicon, replay = directory.newest_checkpoint(_ARRAYS), Lexicon(), Replay()
        lexicon.restore(checkpoint.arrays)
        replay.restore(checkpoint.arrays)
        for entry, _ in journal.read_entries(directory.path, checkpoint.journal_end, private=True):
            if "new_rows" in entry.arrays:  # or else it has only vectors
                replay.apply(entry.arrays, lexicon.apply(entry.arrays), lexicon.entries)
                lexicon.add_words(entry.arrays["words"])
        return history_of(lexicon, replay)

    return directory.with_journal(read)
