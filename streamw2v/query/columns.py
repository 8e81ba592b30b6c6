"""Finds the columns of a test set that hold its words and its scores.

The header decides. Where its names say nothing, or there is none, the table must leave no choice.
"""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")

# These match a column's name in lower case, with only its letters and digits.
_WORD = "(?:word|w|term|item|token|concept|词语?|单词)"
WORD_NAMES = [
    re.compile(f"{_WORD}1|{_WORD}?a|first{_WORD}?"),
    re.compile(f"{_WORD}2|{_WORD}?b|second{_WORD}?"),
    re.compile(f"{_WORD}3|{_WORD}?c|third{_WORD}?"),
    re.compile(f"{_WORD}4|{_WORD}?d|fourth{_WORD}?|target|answer|expected"),
]
SCORE_NAME = re.compile(
    "(?:score|similarity|sim|relatedness|rating|human|gold|mean|average|avg|simlex999"
    "|相似度|平均分?|得分|分数)+"
)
SECTION_NAME = re.compile("section|category|type|relation")
OTHER_NAME = re.compile("(?:pair|row)?(?:id|no|number)|index|idx|row|unnamed0|pos|notes|comments?")

Row = Sequence[str]


class Layout(NamedTuple):
    """Column numbers, from 0. Analogies have four words; pairs have two, and a score."""

    words: Sequence[int]
    score: int | None = None
    section: int | None = None


def names_words(row: Row) -> bool:
    """Whether this is a header such as `word1, word2, score`."""
    names = [_simplified(field) for field in row if not NUMBER.fullmatch(field)]
    return len(names) > 2 and sum(len(_named(names, word)) for word in WORD_NAMES) >= 2


def numeric_columns(rows: Sequence[Row]) -> set[int]:
    """Those in which at least half of the filled cells are numbers."""
    return {
        column
        for column, cells in _filled_cells(rows).items()
        if 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= len(cells)
    }


def counts_rows(cells: Sequence[str]) -> bool:
    """Whether the cells are row numbers: whole numbers that go up by one."""
    if len(cells) < 2 or not all(cell.isdecimal() for cell in cells):
        return False
    return all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def find_layout(header: Row, rows: Sequence[Row]) -> Layout | None:
    """None if the table could be read in several ways, or in none. `header` may be empty."""
    names = [_simplified(name) for name in header]
    cells, numeric = _filled_cells(rows), numeric_columns(rows)
    sections = _named(names, SECTION_NAME)
    unused = {*sections, *_named(names, OTHER_NAME)}
    if (names[:1] == [""] and 0 in numeric) or (len(cells) > 3 and counts_rows(cells.get(0, ()))):
        unused.add(0)
    columns = sorted(each for each in cells.keys() - unused if 2 * len(cells[each]) >= len(rows))

    named = [_named(names, word) for word in WORD_NAMES]
    if all(len(found) == 1 for found in named):
        return Layout([found[0] for found in named], section=min(sections, default=None))
    if [len(found) for found in named[:3]] == [1, 1, 0]:
        words = named[0] + named[1]
    elif len(columns) == 3 and columns[2] in numeric and not _named(names[:2], SCORE_NAME):
        words = columns[:2]  # which may be numbers too, as item ids are
    else:
        words = [column for column in columns if column not in numeric]
    numbers = [column for column in columns if column in numeric and column not in words]
    scores = [column for column in _named(names, SCORE_NAME) if column not in words] or numbers
    if len(words) == 4 and not scores:
        return Layout(words, section=min(sections, default=None))
    if not header and _is_mean_then_ratings([cells[column] for column in scores]):
        scores = scores[:1]
    return Layout(words, scores[0]) if len(words) == 2 and len(scores) == 1 else None


def _is_mean_then_ratings(columns: list[list[str]]) -> bool:
    """The Rare Words set has no header. Its means are followed by whole numbers, one a rater."""
    whole = [all(cell.isdecimal() for cell in cells) for cells in columns]
    return len(columns) > 2 and not whole[0] and all(whole[1:])


def _filled_cells(rows: Sequence[Row]) -> dict[int, list[str]]:
    cells: dict[int, list[str]] = {}
    for row in rows:
        for column, cell in enumerate(row):
            if cell:
                cells.setdefault(column, []).append(cell)
    return cells


def _simplified(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def _named(names: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [column for column, name in enumerate(names) if pattern.fullmatch(name)]
