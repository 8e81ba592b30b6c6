"""How Lucene's standard analyzer reads a word, where that differs from our tokenizer."""

import re
import unicodedata
from itertools import groupby, product

# The tokenizer folds each value into its key. Lucene only lowers case, and so keeps them apart.
UNFOLDED = {"ss": "ß", "σ": "ς", "μ": "µ", "'": "’", "եւ": "և", "ํา": "ำ", "ໍາ": "ຳ"}
_FOLDED = r"\Bσ\b|μ(?=[a-z])|'|եւ|ํา|ໍາ"
FOLDED = re.compile(f"({_FOLDED})")
FOLDED_OR_SS = re.compile(f"({_FOLDED}|(?<=[aeiouyäöü])ss)")
MOST_RESPELLED = 3  # places in one term; each doubles its spellings


def parts(word: str) -> tuple[str, ...]:
    """The runs of letters and digits in the word, folded. An analyzer may split between them."""
    word = unicodedata.normalize("NFKC", word).casefold()
    if word.isalpha():
        return (word,)
    return tuple("".join(run) for kept, run in groupby(word, _is_kept) if kept)


def survives(term: str) -> bool:
    """False if the analyzer would cut a sign off one of its words: `c++` and `c#` become `c`."""
    words = (word.strip("_") for word in term.split(" "))
    return all(word[:1].isalnum() and _is_kept(word[0]) and _is_kept(word[-1]) for word in words)


def spellings(term: str, sharp_s: bool) -> list[str]:
    """The folded term, and then what else it may have been in the text.

    >>> spellings("fussball", sharp_s=True)
    ['fussball', 'fußball']
    """
    pieces = (FOLDED_OR_SS if sharp_s else FOLDED).split(term, MOST_RESPELLED)
    choices = [[piece, UNFOLDED[piece]] if at % 2 else [piece] for at, piece in enumerate(pieces)]
    return ["".join(choice) for choice in product(*choices)]


def _is_kept(character: str) -> bool:
    return character.isalpha() or character.isdecimal() or unicodedata.category(character)[0] == "M"
