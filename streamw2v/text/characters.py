"""What each character is to the `words` tokenizer."""

import re
import unicodedata
from collections.abc import Callable
from itertools import chain

# These end a word wherever they stand. Only a timestamp or a `pid=` label reaches across one.
SEPARATORS = "".join(map(chr, range(0x21))) + '\x7f!"$&()*,;<=>?\\^`{|}~'
SPACE = re.compile(r"[\s\x00-\x20]")
COLOUR_CODE = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]?[@-~]|\(B)")

# In an outline, one of these stands for each character outside ASCII. UNSPACED is for the
# scripts that are written without spaces between words.
LETTER, MARK, UNSPACED, DAMAGED, BREAK = "é", "\u0301", "中", "\ufffd", "|"

_RESPELLED = {"’": "'", "ʼ": "'", "‐": "-", "‑": "-", "İ": "I", "\u200b": " ", "\t": " "}
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)
# Thai and Lao, Burmese, Khmer, and kana. Han characters are known by their names.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u31f0-\u31ff〇々]")
_MOST_REMEMBERED = 1 << 16
_MOST_ACCENTS = 64  # on one letter: NFKC sorts them in quadratic time
_PILE = re.compile(f"m{{{_MOST_ACCENTS + 1},}}")
_MAYBE_PILE = re.compile(rf"[\Wﾞﾟ]{{{_MOST_ACCENTS + 1}}}")  # quicker to look for


class _Translation(dict[int, str]):
    """A table for `str.translate` that fills as characters turn up."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        result = self[code] = self._rule(chr(code))
        return result


def ready_token(token: str | int) -> str:
    """A token that the user has already cut, as the model stores it."""
    return SPACE.sub("_", str(token))


def normalize(text: str) -> str:
    """One spelling for text that looks alike. Case is kept, since it helps to tell an id."""
    return compose(text.translate(_SIMPLER))


def compose(text: str) -> str:
    """NFKC, which is all that `normalize` does to letters and their marks."""
    if len(text) > _MOST_ACCENTS and not text.isascii() and _MAYBE_PILE.search(text):
        piles = [match.span() for match in _PILE.finditer(text.translate(_ACCENTS))]
        edges = [0, *chain.from_iterable(piles), len(text)]
        text = BREAK.join(text[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True))
    return unicodedata.normalize("NFKC", text)


def fold(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFKC", word.casefold())


def fold_each(text: str) -> str:
    """Normalizes and folds character by character, so that every place stays where it was."""
    return text.translate(_FOLDED)


def outline(normalized: str) -> str:
    """As long as its argument, with 0 for each digit and a stand-in for all that is not ASCII."""
    return normalized.translate(_STAND_INS)


def _simpler(character: str) -> str:
    if character in _RESPELLED:
        return _RESPELLED[character]
    if character.isascii():
        return character
    if character.isspace():
        return " "
    category = unicodedata.category(character)
    if category == "Cf" or ord(character) in _VARIATION_SELECTORS:
        return ""  # invisible: soft hyphens, joiners, direction marks
    is_sign = category[0] in "SP" or category == "No"
    if is_sign and len(unicodedata.normalize("NFKD", character)) > 1:
        return BREAK  # or "Java™" would become "javatm"
    return character


def _stand_in(character: str) -> str:
    if character.isascii():
        return "0" if character.isdigit() else character
    category = unicodedata.category(character)
    if character == DAMAGED or category == "Cs":
        return DAMAGED
    if category[0] in "LMN" and category != "Nd" and _UNSPACED.match(character):
        return UNSPACED
    if category[0] == "M":
        return MARK
    if category[0] not in "LN":
        return BREAK
    return UNSPACED if unicodedata.name(character, "").startswith("CJK") else LETTER


def _folded(character: str) -> str:
    folded = fold(normalize(character))
    return folded if len(folded) == 1 else character


def _accent(character: str) -> str:
    return "m" if unicodedata.combining(unicodedata.normalize("NFKD", character)[0]) else " "


_ACCENTS = _Translation(_accent)
_FOLDED = _Translation(_folded)
_SIMPLER = _Translation(_simpler)
_STAND_INS = _Translation(_stand_in)
