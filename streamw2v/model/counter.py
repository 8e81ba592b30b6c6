"""Counts the stream in bounded memory: words, phrases, and the ageing of their weights."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from streamw2v.arrays import Array
from streamw2v.model.entries import CANDIDATE, WAITING, discount
from streamw2v.model.lexicon import Lexicon, Lookup
from streamw2v.model.repeats import Repeats
from streamw2v.model.sketch import Sketch
from streamw2v.model.thinning import (
    DROPPED_TEMPLATE,
    NO_THINNING,
    Thinning,
    drop_other_sightings,
    erase_storm_ids,
)
from streamw2v.settings import Settings
from streamw2v.text.splitter import Tokens

if TYPE_CHECKING:
    from streamw2v.text.event_order import Events

MOST_CANDIDATES = 1_000_000  # tokens counted beside a full vocabulary, or --max-vocab if more
LETTERS_PER_TOKEN = 64  # on average; long tokens fill the table sooner
HALF_LIFE_PER_ROW = 250  # tokens; a word at the edge of a full vocabulary then weighs about 30
HALF_LIFE_RANGE = (250_000, 250_000_000)
AGEINGS_PER_HALF_LIFE = 16
PAIRS = 3_000_000
PHRASE_DISCOUNT = 5.0
STORM = 1000  # repeated tokens in one block


class Text(NamedTuple):
    """A block's tokens, with all that could be worked out before they are counted."""

    tokens: Tokens
    lookup: Lookup
    thinning: Thinning
    events: "Events | None" = None  # if the tokens are single events

    @property
    def kept(self) -> int:
        return self.tokens.total - len(self.thinning.places)


class Counted(NamedTuple):
    ids: Array  # to train on
    earned: Array  # the candidates that have earned a row
    storm_ids: Array  # of those, ids that did so in repeats; their sightings are to be erased
    storm_words: Array  # and words of a line that is being repeated, which need no more training
    names: Array  # as `Thinning.names` gives them


class Counter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.lexicon = Lexicon()
        self.pairs = Sketch(PAIRS) if settings.phrases else None
        self._total_weight = 0.0
        self._unaged = 0  # tokens
        self.halvings = 0.0  # of all weights, so far
        self._letters_kept = 0  # by the last pruning

    def prepare(self, tokens: Tokens, repeats: Repeats | None = None) -> Text:
        """Any thread may call this at any time."""
        thinning = repeats.thin(tokens) if repeats else NO_THINNING
        return Text(tokens, self.lexicon.look_up(tokens.keys), thinning)

    def count(self, text: Text, min_weight: float) -> Counted:
        lexicon, min_count = self.lexicon, self._settings.min_count
        self.advance(text.kept)
        ids = lexicon.identify(text.lookup, add=True)
        places = lexicon.count(ids, min_count, min_weight)
        earned = [ids[places]]
        lexicon.store_spellings(earned[0], text.tokens.text, text.tokens.starts[places])
        storm_ids, storm_words, thinning = ids[:0], ids[:0], text.thinning
        names = ids[:0]
        if len(thinning.places):
            self._discount(ids, thinning, min_weight)
            dropped, names = thinning.of_ids, thinning.names(ids)
            if len(waiting := dropped[lexicon.entries.row_of[ids[dropped]] == WAITING]):
                storm_ids = erase_storm_ids(ids, places, waiting, lexicon.entries, min_count)
            if len(dropped) >= STORM:
                drop_other_sightings(ids, ids[dropped], text.tokens, len(lexicon))
            if len(places) and len(repeated := thinning.of(DROPPED_TEMPLATE)) >= STORM:
                storm_words = earned[0][np.isin(earned[0], ids[repeated])]
            thinning = thinning.sparing(places)  # so that a word with a row has a vector
        ids, phrases = self._with_phrases(thinning.apply(ids), is_new=True)
        earned += [some[lexicon.count(some, min_count, min_weight)] for some in phrases]
        return Counted(ids, np.concatenate(earned), storm_ids, storm_words, names)

    def advance(self, kept: int) -> None:
        """Moves the clock of ageing on by so many tokens."""
        self._age_if_due()
        self._total_weight += kept
        self._unaged += kept

    def reread(self, text: Text) -> Array:
        """The ids to train on, for text that was counted before."""
        ids = text.thinning.apply(self.lexicon.identify(text.lookup, add=False))
        return self._with_phrases(ids, is_new=False)[0]

    def discount(self, ids: Array, earned: Array) -> Array:
        """These sightings stay counted, but add no weight. Returns who has still `earned` a row."""
        entries = self.lexicon.entries
        discount(entries, ids, np.arange(len(ids), dtype=np.int32), -0.5)  # 0, less rounding
        self._total_weight -= len(ids)
        self._unaged -= len(ids)
        is_weightless = self.lexicon.weights(earned) < 0.5
        entries.row_of[earned[is_weightless]] = CANDIDATE
        still: Array = earned[~is_weightless]
        return still

    def is_crowded(self, rows: int) -> bool:
        """Whether it is time to `prune`. Free rows leave room for more candidates."""
        most = self._most_candidates(rows)
        new_letters = self.lexicon.entries.size[1] - self._letters_kept
        return bool(len(self.lexicon) - rows > most or new_letters > most * LETTERS_PER_TOKEN)

    def prune(self, rows: int) -> Array:
        """Keeps the heavier half of the candidates. Returns each old id's new one, or GONE."""
        lexicon = self.lexicon
        kept = lexicon.entries.row_of[: len(lexicon)] != CANDIDATE
        newest_first = np.flatnonzero(~kept)[::-1]
        order = np.argsort(-lexicon.weights(newest_first), kind="stable")
        best = newest_first[order[: self._most_candidates(rows) // 2]]
        room = self._most_candidates(rows) // 2 * LETTERS_PER_TOKEN
        kept[best[lexicon.entries.lengths[best].cumsum() <= room]] = True
        new_ids = lexicon.keep_only(kept)
        self._letters_kept = lexicon.entries.size[1]
        return new_ids

    def state(self) -> dict[str, Array]:
        pairs = {"pairs": self.pairs.memory} if self.pairs else {}
        return self.lexicon.state() | self.ageing() | pairs

    def restore(self, state: Mapping[str, Array]) -> None:
        self.lexicon.restore(state)
        self._restore_ageing(state)
        self._letters_kept = self.lexicon.entries.size[1]
        if self.pairs:
            self.pairs.memory[:] = state["pairs"]

    def take_changes(self, also: Array) -> dict[str, Array]:
        return self.lexicon.take_changes(also) | self.ageing()

    def take_pair_changes(self) -> dict[str, Array]:
        """Any thread may call this at any time."""
        return {"pairs": self.pairs.take_changes(PHRASE_DISCOUNT / 2)} if self.pairs else {}

    def drop_changes(self) -> None:
        self.lexicon.drop_changes()
        if self.pairs:
            self.pairs.drop_changes()

    def apply(self, changes: Mapping[str, Array]) -> Array:
        """Returns the ids here of those that the changes use."""
        if halvings := float(changes["halvings"][0]) - self.halvings:
            self._age(halvings)
        self._restore_ageing(changes)
        if self.pairs:
            self.pairs.apply(changes["pairs"])
        return self.lexicon.apply(changes)

    def _discount(self, ids: Array, thinning: Thinning, min_weight: float) -> None:
        """Repeats add no weight, beyond what a template's own words need to get and keep a row."""
        is_template, floor = thinning.fates == DROPPED_TEMPLATE, float(self._settings.min_count)
        entries, places = self.lexicon.entries, thinning.places
        if 2 * min_weight > floor:
            discount(entries, ids, places[is_template], 2 * min_weight)
            places = places[~is_template]
        discount(entries, ids, places, floor)

    def _most_candidates(self, rows: int) -> int:
        capacity = self._settings.max_vocab
        return max(MOST_CANDIDATES, capacity) + min(capacity - rows, MOST_CANDIDATES)

    def _with_phrases(self, ids: Array, is_new: bool) -> tuple[Array, list[Array]]:
        if self.pairs is None:
            return ids, []
        from streamw2v.model.phrases import PhraseRule, with_phrases

        threshold, total = self._settings.phrase_threshold, self._total_weight
        heaviest = total / max(threshold, 1.0)  # a heavier word's pairs cannot reach the threshold
        rule = PhraseRule(threshold, PHRASE_DISCOUNT, total, 1.5, heaviest)
        return with_phrases(self.lexicon, self.pairs, rule, ids, is_new)

    def _age_if_due(self) -> None:
        shortest, longest = HALF_LIFE_RANGE
        half_life = min(max(HALF_LIFE_PER_ROW * self._settings.max_vocab, shortest), longest)
        if self._unaged * AGEINGS_PER_HALF_LIFE >= half_life:
            self._age(self._unaged / half_life)
            self._unaged = 0

    def _age(self, halvings: float) -> None:
        self.halvings += halvings
        self._total_weight *= 0.5**halvings
        self.lexicon.age(0.5**halvings)
        if self.pairs:
            self.pairs.age(0.5**halvings)

    def ageing(self) -> dict[str, Array]:
        ageing = np.array([self._total_weight, self._unaged])
        return {"ageing": ageing, "halvings": np.array([self.halvings])}

    def _restore_ageing(self, state: Mapping[str, Array]) -> None:
        self._total_weight, self._unaged = float(state["ageing"][0]), int(state["ageing"][1])
        self.halvings = float(state["halvings"][0])
