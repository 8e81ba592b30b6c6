"""A checkpoint's published arrays: those derived from others, and the journal's changes to them."""

from collections.abc import Mapping

import numpy as np

from streamw2v.arrays import Array, as_floats, reserve

PHRASE_ARRAYS = frozenset(["phrases", "phrase_counts", "phrase_scores"])
PHRASE_SOURCES = frozenset(["words", "counts", "scores"])
# For each array by row, the list of rows that a journal entry has values for.
_ROWS = {
    "admitted_at": "new_rows",
    "counts": "counted_rows",
    "scores": "counted_rows",
    "vectors": "trained_rows",
    "norms": "trained_rows",
    "outputs": "trained_rows",
}


def lines_where(is_wanted: Array, text: Array) -> Array:
    lengths = np.diff(np.flatnonzero(text == ord("\n")), prepend=-1)
    lines: Array = text[np.repeat(is_wanted, lengths)]
    return lines


def phrase_arrays(arrays: Mapping[str, Array]) -> dict[str, Array]:
    is_phrase = arrays["scores"] > 0
    return {
        "phrases": lines_where(is_phrase, arrays["words"]),
        "phrase_counts": arrays["counts"][is_phrase],
        "phrase_scores": arrays["scores"][is_phrase],
    }


class Patching:
    """Applies journal entries to a copy of those published arrays that `arrays` has."""

    def __init__(self, arrays: Mapping[str, Array], capacity: int) -> None:
        self._arrays = dict(arrays)
        self._words: dict[int, bytes] = {}
        self._copies: dict[str, Array] = {}
        for name in arrays.keys() & _ROWS:
            self._copies[name] = reserve((capacity, *arrays[name].shape[1:]), arrays[name].dtype)
            self._copies[name][: len(arrays[name])] = arrays[name]

    def apply(self, changes: Mapping[str, Array]) -> bool:
        """Says whether a word is new, or has its first vector."""
        norms = self._copies.get("norms")
        has_first_vector = norms is not None and not norms[changes["trained_rows"]].all()
        if has_words := len(new_rows := changes.get("new_rows", np.empty(0))) > 0:
            words = changes["words"].tobytes().split(b"\n")
            self._words.update(zip(new_rows.tolist(), words, strict=False))
            for copy in self._copies.values():
                copy[new_rows] = 0
        for name in self._copies.keys() & changes:
            self._copies[name][changes[_ROWS[name]]] = as_floats(changes[name])
        if "centre" in self._arrays:
            self._arrays["centre"] = changes["centre"]
        return has_first_vector or has_words

    def result(self, rows: int) -> dict[str, Array]:
        arrays = {**self._arrays, **{name: copy[:rows] for name, copy in self._copies.items()}}
        if self._words and "words" in arrays:
            words = arrays["words"].tobytes().split(b"\n")
            words += [b""] * (rows + 1 - len(words))
            for row, word in self._words.items():
                words[row] = word
            arrays["words"] = np.frombuffer(b"\n".join(words), np.uint8)
        return arrays | (phrase_arrays(arrays) if arrays.keys() & PHRASE_ARRAYS else {})
