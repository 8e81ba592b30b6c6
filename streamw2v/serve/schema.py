"""The shapes and limits of requests and answers, from which the OpenAPI schema is made."""

import codecs
from typing import Annotated, Literal, NotRequired, TypedDict

from fastapi import Query
from pydantic import BaseModel, Field, StringConstraints, model_validator
from pydantic_core import from_json

from streamw2v.query.search import parsing
from streamw2v.status import Status

MAX_BODY_BYTES = 1 << 20
MAX_TEXTS = 1000
MAX_ITEMS = 1000
MAX_TOP = 1000
MAX_QUERY_WORDS = 32
MAX_QUERY_CHARACTERS = 2048

QueryText = Annotated[str, StringConstraints(min_length=1, max_length=MAX_QUERY_CHARACTERS)]
Text = Annotated[QueryText, Query()]
SearchQuery = Annotated[str, Query(min_length=1, max_length=parsing.MAX_CHARACTERS)]
Words = Annotated[list[QueryText], Query(min_length=1, max_length=MAX_QUERY_WORDS)]
Items = Annotated[list[QueryText], Query(min_length=1, max_length=MAX_ITEMS)]
Top = Annotated[int, Query(ge=1, le=MAX_TOP, description="most words to return")]


class Texts(BaseModel):
    texts: list[Annotated[str, StringConstraints(max_length=MAX_BODY_BYTES)]] = Field(
        max_length=MAX_TEXTS, fail_fast=True
    )
    guess: bool = True

    @model_validator(mode="before")
    @classmethod
    def _whatever_the_content_type(cls, body: object) -> object:
        """`curl -d` labels JSON as a form, and so the body arrives unparsed."""
        return from_json(body.removeprefix(codecs.BOM_UTF8)) if isinstance(body, bytes) else body


class Scored(TypedDict):
    word: str
    score: float
    note: NotRequired[str]  # in a list's first item, if a word was read as a class such as <num>
    guessed: NotRequired[dict[str, str | None]]  # likewise: the word meant by each, if there is one


class Counted(TypedDict):
    word: str
    count: int


class WordVector(Counted):
    vector: list[float]
    note: NotRequired[str]


class Point(Scored):
    x: float
    y: float


class Embedded(TypedDict):
    vectors: list[list[float]]
    unknown: list[list[str]]
    guessed: NotRequired[list[dict[str, str | None]]]  # if any text has a guessed word


class Reading(TypedDict):
    term: str
    kind: Literal["known", "class", "completion", "variant", "typo", "parts", "unknown"]
    word: str | None  # that stands for the term
    otherwise: NotRequired[str]  # for a completion, the word meant if the term is a typo


class Placed(Scored):
    place: list[float]  # along the first principal components


class Exploration(TypedDict):
    readings: list[Reading]
    points: list[Placed]


class Riser(Counted):
    recent: int  # sightings


class Overview(TypedDict):
    status: Status
    live: bool  # or else all is as of the last save
    rising: list[Riser]
    newest: list[Counted]
    movers: list[Scored]


class Detail(TypedDict):
    detail: str
