"""The rules of the `words` tokenizer.

They read a text's *shape*: its outline in lower case, with each digit as 0 and each character of
a random-looking id as 1. No rule can depend on the value of a number or an id, so the fast path
may reuse one answer for every piece of the same shape.

>>> shape_of("From 10.0.3.7 job 9f8e7d6c")
'from 00.0.0.0 job 11111111'

Each repeat is either bounded or possessive behind a look-behind, which keeps all of them linear.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from streamw2v.text.characters import DAMAGED, LETTER, MARK, UNSPACED, outline

# Where a token stands, and its class token if it has one.
Span = tuple[int, int, str | None]

_MONTHS = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sept?(?:ember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAYS = (
    "mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?"
)
_ZONES = "utc|gmt|cet|cest|eet|eest|bst|msk|ist|jst|kst|aest|aedt|est|edt|cst|cdt|mst|mdt|pst|pdt"
# How each word that may stand in a timestamp begins.
TIMESTAMP_WORDS = [word[:3] for word in f"{_MONTHS}|{_WEEKDAYS}|{_ZONES}|am|pm|at".split("|")]

_OFFSET = r"[+-]00:?00(?![01])"
_CLOCK = rf"""
    0{{1,2}}:00 (?: :00 (?: [.:]0{{1,9}} | ,000(?:000){{0,2}} )? )? (?![01])
    (?: \ *+[ap]m(?![a-z]) )?
    (?: z(?![a-z]) | \ *+{_OFFSET} | [+-]00(?![01]) )?
    (?: \ *+(?:{_ZONES})(?![a-z]) (?:{_OFFSET})? )?
"""
_DATE = rf"""(?:
    0000[-/.]00[-/.]00 | 0000/0{{1,2}}/0{{1,2}} | 0{{1,2}}/0{{1,2}}/00(?:00)? | 00[-.]00[-.]0000
    | 0{{1,2}}[-/](?:{_MONTHS})[-/]00(?:00)? | 0000[-/](?:{_MONTHS})[-/]00
)"""
_SHORT_DATE = r"(?: 00[-/.]00(?:[-.]00)? | 0{6}(?:00)? | (?<![a-z])[iwef]0000 )"
_SPELLED_DATE = rf"(?: (?<![a-z])(?:{_MONTHS})\ ++0{{1,2}} | 0{{1,2}}\ ++(?:{_MONTHS}) )"
_TIME = rf"""
    (?: (?<![a-z])(?:{_WEEKDAYS}),?\ ++ )?
    (?: {_SPELLED_DATE} ,?\ ++0000 ,?\ ++(?:at\ ++)? {_CLOCK}
      | (?:0000\ ++)? {_SPELLED_DATE} ,?\ ++ {_CLOCK} (?: \ ++0000(?![01a-z]|[-/.:]0) )?
      | (?: (?:{_DATE}|{_SHORT_DATE}) (?: ,?\ ++ | [-t:_] ) )? {_CLOCK} )
    | {_DATE} (?: [-t_]00[-.]00[-.]00(?:\.0{{1,9}})?z? )? (?![01])
    | 0{{8}}t0{{6}}(?:\.0{{1,9}})?z?
"""
# A machine's name with a number in its first label, as providers give their customers.
_HOST = r"""
    (?<![a-z.-]) (?=[a-z-]{0,40}+[01]) (?:[a-z01-]{1,63}+\.){2,12}
    (?: com|net|org|edu|gov|info | (?!js|ts|py|rb|go|cc|so|sh|md|db|gz|xz)[a-z]{2} )
    (?![a-z01-]|\.[a-z01])
"""
# Letters that make one word with the number before them. Logs measure times and sizes, whose
# values hardly repeat, so those units do not.
_UNIT = r"(?!(?:[mnu]?s(?:ecs?)?|(?:[kmg]i?)?b|bps|byte)(?![a-z]))[a-z]{1,4}+(?![a-z])"
_HEX = "[01a-f]"
_GROUPS = rf"{_HEX}{{1,4}}(?::{_HEX}{{1,4}}){{0,6}}"
_PORT = r"(?::0{1,5}(?![01]))?"

# The first alternative that matches at a place wins. A group's name, up to any underscore, is the
# class token. Text that an alternative matches outside its group is only context.
_CLASSES = re.compile(
    rf"""(?<![01]) (?:
      (?<![a-z]) (?:
          (?P<uuid> [01]{{8}}(?:-[01]{{4}}){{3}}-[01]{{12}} )
        | (?P<mac> [01]{{2}}(?:[-:][01]{{2}}){{5}} ) (?![01a-z]|[-:][01])
        | (?P<ip_6> (?=[a-f:]{{0,12}}[01])
                    (?: {_HEX}{{1,4}}(?::{_HEX}{{1,4}}){{7}} | (?:{_GROUPS})?::(?:{_GROUPS})? )
                    (?:(?:\.0{{1,3}}){{3}})? (?:\]?:0{{1,5}})? ) (?![01a-z]|:[01])
        | p?pid["':=\ ]{{1,4}} (?P<pid_labelled> 0++ ) (?![.:]0)
        | (?P<word> (?:cve-0000|ora)-0{{4,7}} ) (?![01])
      )
      | (?P<host> {_HOST} )
      | (?P<time> {_TIME} )
      | (?P<ip> 0{{1,3}}(?:\.0{{1,3}}){{3}}(?![01]) (?:\.0{{1,5}}(?![01]))? {_PORT}
              | 0{{1,3}}(?:-0{{1,3}}){{3}}(?!-?[01]) )
      | (?P<pid_nginx> 0++\#0++ )
      | (?<![a-z]) (?!(?:0-?){{3,6}}+(?![0:]))  # not 10-10-10
        (?P<id_grouped> 0++(?:(?:-0++){{2,}}+|(?::0++){{4,}}+) )
      | (?P<id_numbered> (?:_0{{1,4}}+){{2,6}}+ ) (?![a-z01_])
      | (?<![a-z.]) (?!0{{1,3}}\.0{{2,3}}{_UNIT})  # not 3.175mm or 802.11ac
        (?P<num_decimal> (?: 0{{1,4}}\.0{{3,}}+ | 0{{3,4}}\.00 ) (?!\.?0) )
      | (?P<id> 1++(?:[-:]{{1,2}}1++)*+ | 0{{10,}}+ (?:_(?:0++|[a-z])(?![a-z01]))*+ )
      | (?!0{{5}}{_UNIT} | 0{{6}}(?=[a-z]{{2}}){_UNIT})  # not 10000mah
        (?!(?<=(?<![a-z01])[a-z]0-)0{{5}}(?!0))  # not i7-13700
        (?P<num> (?: (?<![a-z])0{{5,}}+ | 0{{6,}}+ ) (?:\.0++(?!\.0))? )
    )
    | (?P<pid> \[0{{3,7}}\] | \[0{{1,2}}\](?=:) )
    """,
    re.VERBOSE,
)

_LOCAL = f"[a-z01{LETTER}{MARK}{DAMAGED}._%+'-]"
_LABEL = f"[a-z01{LETTER}{MARK}{DAMAGED}-]++"
_EMAIL = re.compile(rf"(?<!{_LOCAL}){_LOCAL}++@(?:{_LABEL}\.)+(?!service|0|-){_LABEL}")

_RUN = f"[a-z0{LETTER}{DAMAGED}][a-z0{LETTER}{MARK}{DAMAGED}]*+"
_WORD = re.compile(
    rf"""
      (?:[cdjlmnst]|(?:jus|lors|puis)?qu|(?:a|da|de|ne|su)ll)(?='[aeiouyh{LETTER}])  # l'eau
    | [a-z]\#(?![a-z0{LETTER}])
    | {_RUN} (?: (?:[-.']|_++) {_RUN} )*+ (?: (?<=[a-z])\+\+0{{0,2}}(?![a-z0+]) )?
    | {UNSPACED}++
    """,
    re.VERBOSE,
)

_MAY_HOLD_ID = re.compile("[0a-zA-Z:-]{6,}")


def shape_of(normalized: str) -> str:
    shape = outline(normalized)
    if "0" in shape:
        shape = _MAY_HOLD_ID.sub(_with_ids_blanked, shape)
    return shape.lower()


def spans(shape: str) -> Iterator[Span]:
    """The tokens of a shape, in order. A run of unspaced characters is still one span."""
    position = 0
    for start, end, name in _class_spans(shape):
        yield from _word_spans(shape, position, start)
        yield start, end, name
        position = end
    yield from _word_spans(shape, position, len(shape))


def _word_spans(shape: str, start: int, end: int) -> Iterator[Span]:
    for match in _WORD.finditer(shape, start, end):
        if DAMAGED not in match[0]:
            yield match.start(), match.end(), None


def _class_spans(shape: str) -> Iterator[Span]:
    position = 0
    if "@" in shape:
        for match in _EMAIL.finditer(shape):
            yield from _numeric_spans(shape, position, match.start())
            yield match.start(), match.end(), "<email>"
            position = match.end()
    if "0" in shape or "1" in shape:
        yield from _numeric_spans(shape, position, len(shape))


def _numeric_spans(shape: str, start: int, end: int) -> Iterator[Span]:
    for match in _CLASSES.finditer(shape, start, end):
        group = str(match.lastgroup)
        name = None if group == "word" else f"<{group.partition('_')[0]}>"
        yield *match.span(group), name


def _with_ids_blanked(match: re.Match[str]) -> str:
    text = match[0]
    return _blanked(text) if "0" in text and text.strip("0:-") else text


@lru_cache(1 << 12)
def _blanked(text: str) -> str:
    from streamw2v.native.kernel import interpreted
    from streamw2v.text.ids import blank_ids

    key = bytearray(text.encode() + b"\n")
    interpreted(blank_ids)(key, 0, len(text))  # type: ignore[arg-type]
    return key[:-1].decode()
