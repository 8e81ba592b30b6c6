"""Which words count as rising."""

import numpy as np
import pytest

from streamw2v.query.vocabulary import Vocabulary
from streamw2v.serve.rising import STEP_SECONDS, Rising
from streamw2v.settings import Settings

START = 10**9
USUAL = {"the": 50_000_000, "river": 100_000, "quake": 1000}


class Stream:
    """Rows of [word, count, admitted at], which a test changes as a trainer would."""

    def __init__(self, max_vocab=100):
        self.rows = [[word, count, 10] for word, count in USUAL.items()]
        self.tokens, self.seconds = START, 0.0
        self._settings, self._rising = Settings(max_vocab=max_vocab), Rising(lambda: self.seconds)

    def read(self, seconds=10, **sightings):
        """A million tokens, with the usual words at their usual rates. Gives the rising words."""
        self.seconds += seconds
        self.tokens += 10**6
        for word in sightings.keys() - {row[0] for row in self.rows}:
            self.rows.append([word, 0, self.tokens])
        for row in self.rows:
            row[1] += USUAL.get(row[0], 0) // 1000 + sightings.get(row[0], 0)
        return self.rising()

    def rising(self):
        words, counts, admitted_at = zip(*self.rows, strict=True)
        ones = np.ones(len(words))
        vocabulary = Vocabulary(
            words, ones[:, None], ones, np.array(counts), np.array(admitted_at), self._settings
        )
        vocabulary.tokens_read = self.tokens
        return [(entry["word"], entry["recent"]) for entry in self._rising.top(vocabulary, 3)]


@pytest.fixture
def stream():
    stream = Stream()
    assert stream.rising() == []
    return stream


def test_the_first_answer_has_the_new_words_that_are_read_most():
    stream = Stream()
    stream.rows += [["old", 900, START // 2], ["lynx", 300, START - 999], ["typo", 5, START]]
    assert stream.rising() == [("lynx", 300), ("typo", 5)]


def test_new_and_bursting_words_outlast_a_flood_of_rare_ones_and_then_fade(stream):
    assert stream.read(lynx=200, quake=499) == [("lynx", 200), ("quake", 500)]
    for step in range(5):
        assert stream.read(**{f"rare{step}": 5})[:2] == [("lynx", 200), ("quake", 501 + step)]
    for _ in range(2):
        rising = stream.read(STEP_SECONDS)
    assert rising == []


def test_a_new_word_that_has_become_usual_makes_way(stream):
    answers = [stream.read(30, lynx=200) for _ in range(8)]
    assert (answers[0], answers[-1]) == ([("lynx", 200)], [])


def test_a_pause_in_the_stream_keeps_the_list(stream):
    before = stream.read(quake=99)
    for _ in range(5):
        stream.seconds += STEP_SECONDS
        assert stream.rising() == before == [("quake", 100)]


def test_what_rose_while_nobody_looked_is_not_recent(stream):
    assert stream.read(3600, quake=5000) == []


def test_a_forgotten_word_is_gone_and_its_row_does_not_rise():
    stream = Stream()
    stream.rows.reverse()  # so that the most frequent word is last, and takes the row
    stream.rising()
    assert stream.read(quake=99) == [("quake", 100)]
    stream.rows[0] = stream.rows.pop()
    assert stream.read(lynx=9) == [("lynx", 9)]


def test_a_word_that_returns_to_a_full_vocabulary_rises_only_by_what_follows():
    stream = Stream(max_vocab=len(USUAL))
    stream.rising()
    stream.rows[2] = ["christmas", 80_000, stream.tokens + 1]
    assert stream.read() == []
    stream.rows[2] = ["lynx", 40, stream.tokens + 1]
    stream.read()
    assert stream.read(lynx=500) == [("lynx", 500)]
