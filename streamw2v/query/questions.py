"""Reads analogy and word-similarity test files, as editors and spreadsheets save them."""

import csv
import logging
import os
import re
import unicodedata
from collections import Counter
from operator import itemgetter
from typing import NamedTuple, NoReturn

from streamw2v.errors import Streamw2vError
from streamw2v.query.columns import (
    NUMBER,
    Layout,
    counts_rows,
    find_layout,
    names_words,
    numeric_columns,
)
from streamw2v.sources.small_file import read_lines

SEPARATORS = ("\t", ";", ",", " ")
SECTION = re.compile(r"""\s*"?:(?:\s+|(?=\w\w))(.*?)["\s,;]*""")
MISSING = re.compile(r"-?inf(inity)?|nan?|n/a|null|none|#\S+[!?]|#n/a|[-?]", re.IGNORECASE)
SAMPLE_LINES = 200
MAX_LINE = 1000
FEWEST_FIELDS = 3

log = logging.getLogger(__name__)


class Analogy(NamedTuple):
    section: str
    words: list[str]  # the first is to the second as the third is to the fourth


class Pair(NamedTuple):
    first: str
    second: str
    score: float


class Line(NamedTuple):
    number: int
    section: str  # the name on the last `: section` line above it
    text: str
    fields: list[str]  # without the empty ones at its end


def read_questions(
    path: str | os.PathLike[str], encoding: str = "utf-8"
) -> tuple[list[Analogy], list[Pair]]:
    """The file's analogies or its scored pairs, whichever it holds."""
    lines, separator = _split_lines(path, encoding)
    headings, header, body = _find_header(lines, separator)
    rows = [line.fields for line in body if len(line.fields) >= FEWEST_FIELDS]
    if all(len(row) - row.count("") < FEWEST_FIELDS for row in rows):
        raise Streamw2vError(
            f"{path} holds no questions; a line should be four words, or two and a score."
        )
    for line in headings:
        log.info("%s:%d is taken as a heading.", path, line.number)
    width = _usual_width(rows)
    if body[0].section and width == 4 and not header:
        layout = Layout(range(4))  # its words may all be numbers
    else:
        layout = find_layout(header, rows[:SAMPLE_LINES]) or _refuse_table(path, header, rows[0])
    if layout.score is not None and max(width, len(header)) > FEWEST_FIELDS:
        name = repr(header[layout.score]) if layout.score < len(header) else layout.score + 1
        log.info("%s: the scores are taken from column %s.", path, name)

    # A field too many is a fifth word, or half of a score that has a decimal comma.
    is_strict = layout.score is None or separator == ","
    most_fields = (len(header) or width) if is_strict else MAX_LINE
    names = _trimmed(header)
    pick_words, padding = itemgetter(*layout.words), [""] * (max(layout.words) + 1)
    analogies: list[Analogy] = []
    pairs: list[Pair] = []
    for number, section, text, fields in body:
        words, score = list(pick_words(fields + padding)), _cell(fields, layout.score)
        if not (any(words) or score) or fields == names:
            continue  # an empty row that has a number, or the header again
        is_whole = all(words) and len(fields) <= most_fields
        if is_whole and layout.score is None:
            analogies.append(Analogy(_cell(fields, layout.section) or section, words))
        elif is_whole and NUMBER.fullmatch(score):
            pairs.append(Pair(words[0], words[1], float(score.replace(",", "."))))
        else:
            wanted = "four words" if layout.score is None else "two words and a score"
            raise Streamw2vError(
                f"{path}:{number} is not {wanted}, but {text[:80]!r}; mend or remove it."
            )
    if not analogies and not pairs:
        _refuse_table(path, header, rows[0])
    return analogies, pairs


def _split_lines(path: str | os.PathLike[str], encoding: str) -> tuple[list[Line], str]:
    """The lines that are not blank, comments or section names, and their separator."""
    texts: list[tuple[int, str, str]] = []
    section = ""
    for number, text in enumerate(read_lines(path, encoding), 1):
        if len(text) > MAX_LINE:
            raise Streamw2vError(f"{path}:{number} is too long for a question; check the file.")
        # For full-width digits and commas, and the typographic minus.
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
        if heading := SECTION.fullmatch(text):
            section = heading[1]
        elif text.startswith("#"):
            text = text.removeprefix("# ")
            if not texts and any(names_words(_fields(text, each)) for each in SEPARATORS[:-1]):
                texts.append((number, section, text))  # a header, written as a comment
        elif text.strip().strip('",;\t '):
            texts.append((number, section, text))
    fitting = {
        separator: sum(
            len(_fields(text, separator)) >= FEWEST_FIELDS for _, _, text in texts[:SAMPLE_LINES]
        )
        for separator in SEPARATORS
    }
    # Spaces come last, since they also split titles and the phrases in a table.
    separator = next((each for each in fitting if 2 * fitting[each] > max(fitting.values())), " ")
    return [Line(*line, _fields(line[2], separator)) for line in texts], separator


def _all_fields(text: str, separator: str) -> list[str]:
    if separator == " " and not text.startswith('"'):
        return text.split()
    row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    return [field.strip() for field in row]


def _fields(text: str, separator: str) -> list[str]:
    return _trimmed(_all_fields(text, separator))


def _trimmed(fields: list[str]) -> list[str]:
    end = len(fields)
    while end and not fields[end - 1]:
        end -= 1
    return fields[:end]


def _find_header(lines: list[Line], separator: str) -> tuple[list[Line], list[str], list[Line]]:
    """The lines that are skipped, the columns' names (empty if it has none), and the body."""
    sample = [line.fields for line in lines[:SAMPLE_LINES] if len(line.fields) >= FEWEST_FIELDS]
    if not sample:
        return lines, [], []
    numeric, width = numeric_columns(sample), _usual_width(sample)
    has_sections = bool(lines[-1].section)
    for start, (_, section, text, fields) in enumerate(lines):
        if not section and names_words(fields):
            header, body = _all_fields(text, separator), lines[start + 1 :]
            if len(header) == width - 1 and counts_rows([_cell(row.fields, 0) for row in body]):
                header.insert(0, "")  # R gives its row numbers no name
            return lines[:start], header, body
        if section if has_sections else _is_question(fields, numeric, width):
            above = lines[start - 1].fields if start and not has_sections else []
            return lines[:start], above if len(above) == width else [], lines[start:]
    return lines, [], []


def _is_question(fields: list[str], numeric: set[int], width: int) -> bool:
    """Whether the line has numbers in the numeric columns, as titles and headers do not."""
    if not numeric:
        return len(fields) == width
    filled = {column for column, field in enumerate(fields) if field}
    numbers = {at for at in filled if NUMBER.fullmatch(fields[at]) or MISSING.fullmatch(fields[at])}
    if len(filled) < FEWEST_FIELDS or (0 in numeric and 0 not in filled):
        return False
    # The first two columns may hold item ids, of which only some are numbers.
    return bool(numbers & numeric) and (numeric & filled) - {0, 1} <= numbers


def _usual_width(rows: list[list[str]]) -> int:
    """The commonest number of fields. A tie goes to the later rows, as titles come first."""
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def _cell(fields: list[str], column: int | None) -> str:
    return fields[column] if column is not None and column < len(fields) else ""


def _refuse_table(path: str | os.PathLike[str], header: list[str], first: list[str]) -> NoReturn:
    shown = ", ".join(map(repr, header or first))
    found = f"its columns are {shown}" if header else f"it has no header, and starts with {shown}"
    raise Streamw2vError(
        f"Cannot tell which columns of {path} to use: {found}. In a header line, name them "
        "word1, word2 and score, or word1 to word4 for analogies."
    )
