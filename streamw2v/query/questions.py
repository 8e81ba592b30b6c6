"""Reads analogy and word-similarity test files, as editors and spreadsheets save them."""

import csv
import logging
import os
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from streamw2v.errors import Streamw2vError, UsageError

SEPARATORS = ("\t", ";", ",", " ")
NUMBER = re.compile(r"[-+]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][-+]?[0-9]{1,2})?")
SECTION = re.compile(r"""\s*"?:(?:\s+|(?=\w\w))(.*?)["\s,;]*""")
SAMPLE_LINES = 200
MAX_LINE = 1000

log = logging.getLogger(__name__)


class Analogy(NamedTuple):
    section: str
    words: list[str]  # the first is to the second as the third is to the fourth


class Pair(NamedTuple):
    first: str
    second: str
    score: float


def read_lines(path: str | os.PathLike[str], encoding: str = "utf-8") -> list[str]:
    try:
        text = Path(path).read_text(encoding)
    except LookupError as error:
        raise UsageError(f"--encoding {encoding} is not a text codec's name.") from error
    except UnicodeError as error:
        raise Streamw2vError(
            f"{path} is not {encoding} text; save it as UTF-8, or name its codec with --encoding."
        ) from error
    except OSError as error:
        raise Streamw2vError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    return text.removeprefix("\ufeff").split("\n")


def read_questions(
    path: str | os.PathLike[str], encoding: str = "utf-8"
) -> tuple[list[Analogy], list[Pair]]:
    """The file's analogies or its scored pairs, whichever it holds."""
    lines: dict[int, str] = {}
    sections: dict[int, str] = {}
    section = ""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if len(line) > MAX_LINE:
            raise Streamw2vError(f"{path}:{number} is too long for a question; check the file.")
        line = unicodedata.normalize("NFKC", line)  # full-width digits and commas
        if heading := SECTION.fullmatch(line):
            section = heading[1]
        elif line.strip().strip('",;\t ') and not line.startswith("#"):
            lines[number], sections[number] = line, section

    # The separator and the columns are those that most lines agree on.
    votes = Counter(
        (separator, columns)
        for separator in SEPARATORS
        for line in list(lines.values())[:SAMPLE_LINES]
        if (columns := _columns(_fields(line, separator), in_section=bool(section)))
    )
    no_questions = f"{path} holds no questions; a line should be four words, or two and a score."
    if not votes:
        raise Streamw2vError(no_questions)
    separator, columns = max(votes, key=lambda vote: (votes[vote], -len(vote[1])))
    wanted = "four words" if len(columns) == 4 else "two words and a score"
    analogies: list[Analogy] = []
    pairs: list[Pair] = []
    rows = {number: _fields(line, separator) for number, line in lines.items()}
    [(width, _)] = Counter(map(len, rows.values())).most_common(1)
    for number, fields in rows.items():
        if separator == "," and len(fields) > max(width, columns[-1] + 1) and fields[-1].isdigit():
            fields = []  # perhaps a decimal comma, which would pass for a lower score
        chosen = [fields[column] for column in columns if column < len(fields) and fields[column]]
        if len(chosen) == len(columns) == len(fields) == 4:
            if sections[number] or not section:  # what stands above the first section is a title
                analogies.append(Analogy(sections[number], chosen))
        elif len(chosen) == len(columns) == 3 and NUMBER.fullmatch(chosen[2]):
            pairs.append(Pair(chosen[0], chosen[1], float(chosen[2].replace(",", "."))))
        elif analogies or pairs or sections[number]:
            raise Streamw2vError(f"{path}:{number} is not {wanted}; mend or remove that line.")
        else:
            log.info("%s:%d is taken as a heading.", path, number)
    if not analogies and not pairs:
        raise Streamw2vError(no_questions)
    if pairs and width > 3:
        log.info("%s: the scores are taken from column %d.", path, columns[2] + 1)
    return analogies, pairs


def _fields(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    fields = [field.strip() for field in row]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _columns(fields: list[str], in_section: bool) -> tuple[int, ...] | None:
    """Where a line has its four words, or its two words and its score."""
    numbers = [place for place, field in enumerate(fields) if NUMBER.fullmatch(field)]
    words = [place for place, field in enumerate(fields) if field and place not in numbers]
    if len(fields) == 4 and (in_section or len(words) == 4):
        return 0, 1, 2, 3
    if len(fields) == 3 and 2 in numbers:  # item ids are numbers too
        return (0, 1, 2) if all(fields) else None
    if len(words) >= 2 and numbers:
        return words[0], words[1], next((n for n in numbers if n > words[1]), numbers[-1])
    return None
