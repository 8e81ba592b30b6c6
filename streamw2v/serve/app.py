"""The HTTP routes. One application serves a running trainer or a model directory.

Queries run in small pools, apart from those that may take seconds. Health and metrics run
on the server's own thread, and so never wait behind a query.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from typing import Annotated, Any

import msgspec
import orjson
from fastapi import APIRouter, FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from streamw2v.errors import Streamw2vError, UnknownWordError, UsageError
from streamw2v.query import embedding, explain
from streamw2v.query.guessing import scored
from streamw2v.query.search.expansion import MIN_COUNT, Expansion
from streamw2v.query.vectors import Vectors
from streamw2v.serve import browse, schema
from streamw2v.serve.access import Access
from streamw2v.serve.explore import exploration
from streamw2v.serve.guard import Guard
from streamw2v.serve.metrics import prometheus_text
from streamw2v.serve.page_files import add_page
from streamw2v.serve.rising import Rising
from streamw2v.serve.saved import SavedModel
from streamw2v.serve.schema import Text, Top, Words
from streamw2v.serve.served import Served

QUICK_THREADS, SLOW_THREADS = 2, 1  # more would only compete for the GIL
LONG_TEXT = 10_000  # characters to embed
LONG_QUERY = 1000  # characters to expand
VERSION_HEADER = "X-Model-Version"


class _Queries:
    def __init__(self, model: Served, threads: int) -> None:
        self._model, self._pool = model, ThreadPoolExecutor(threads)

    async def answer(
        self, question: Callable[[Vectors], object], *needed: str, guess: bool = False
    ) -> Response:
        """The whole answer and its version come from one query, so they are never mixed."""

        def respond(vectors: Vectors) -> Response:
            # Misses are common here, and UnknownWordError's spelling hints each cost a guess.
            vectors.warns = False  # queries are not logged, so the answer says it
            notes: list[str] = []
            for word in needed:
                if (row := vectors.find(word)) is None:
                    if guess:
                        continue
                    detail = (
                        f"{word[:60]!r} has no vector; /v1/words lists the words that have one."
                    )
                    return _json({"detail": detail}, 404, vectors.version)
                notes += filter(None, [explain.read_as_class(vectors, word, row)])
            try:
                answer: Any = question(vectors)
            except UnknownWordError as error:  # for which there is no guess
                return _json({"detail": str(error)}, 404, vectors.version)
            except UsageError as error:
                return _json({"detail": str(error)}, 422, vectors.version)
            if notes and answer:
                first = answer[0] if isinstance(answer, list) else answer
                first["note"] = " ".join(filter(None, [first.get("note"), *notes]))
            return _json(answer, version=vectors.version)

        return await asyncio.wrap_future(self._pool.submit(self._model.query, respond))


def application(model: Served, access: Access) -> FastAPI:
    app = FastAPI(
        title="streamw2v",
        version=metadata.version("streamw2v"),
        description=f"Read-only. `{VERSION_HEADER}` names the checkpoint behind each answer.",
        docs_url=None,  # both stock pages load scripts from outside
        redoc_url=None,
        exception_handlers={RequestValidationError: _invalid, Streamw2vError: _unavailable},
        responses={"4XX": {"model": schema.Detail, "description": "The cause and the way out"}},
    )
    quick, slow = _Queries(model, QUICK_THREADS), _Queries(model, SLOW_THREADS)
    _add_search(app.router, quick, slow)
    _add_browsing(app.router, quick, model)
    _add_monitoring(app.router, model, access)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=schema.MAX_BODY_BYTES)
    app.add_middleware(Guard, access=access, open_paths={"/healthz", *add_page(app.router)})
    if access.token:
        _declare_token(app.openapi())
    return app


def _add_search(routes: APIRouter, quick: _Queries, slow: _Queries) -> None:
    @routes.get("/v1/similar", response_model=list[schema.Scored])
    async def similar(word: Words, top: Top = 10, guess: bool = False) -> Response:
        """The nearest words by cosine. Repeat `word` for the neighbours of a mean.

        With `guess`, an unknown word gets a vector from its spelling, and the first item says so.
        """
        return await quick.answer(
            lambda vectors: scored(vectors.most_similar(word, topn=top, guess=guess)),
            *word,
            guess=guess,
        )

    @routes.get("/v1/vector", response_model=schema.WordVector)
    async def vector(word: Text) -> Response:
        """A word as the model stores it, with its count and its vector."""
        return await quick.answer(lambda vectors: browse.word_vector(vectors, word), word)

    @routes.get("/v1/analogy", response_model=list[schema.Scored])
    async def analogy(a: Text, b: Text, c: Text, top: Top = 10) -> Response:
        """`a` is to `b` as `c` is to what?"""
        return await quick.answer(lambda vectors: scored(vectors.analogy(a, b, c, top)), a, b, c)

    @routes.get("/v1/next", response_model=list[schema.Scored])
    async def next_items(word: schema.Items, top: Top = 10) -> Response:
        """The likeliest other items to follow these, oldest first. Unknown ones are passed over."""
        return await quick.answer(lambda vectors: scored(vectors.next(word, top)))

    @routes.get("/v1/expand", response_model=Expansion)
    async def expand(
        q: schema.SearchQuery,
        top: Annotated[int | None, Query(ge=1, le=schema.MAX_TOP)] = None,
        min_similarity: Annotated[float, Query(ge=0, le=1)] = 0.0,
        min_count: Annotated[int, Query(ge=0, le=2**62)] = MIN_COUNT,
    ) -> Response:
        """A search query's own terms at weight 1, then up to `top` to add to it, best first."""
        return await (slow if len(q) > LONG_QUERY else quick).answer(
            lambda vectors: vectors.expand(
                q, top, min_similarity=min_similarity, min_count=min_count
            )
        )

    @routes.post("/v1/embed", response_model=schema.Embedded)
    async def embed(body: schema.Texts) -> Response:
        """A vector for each text, and the words of each that the model does not know or guessed."""

        def embedded(vectors: Vectors) -> schema.Embedded:
            found = embedding.embed(vectors, body.texts, body.guess, compiles=False)
            rows: Any = msgspec.Raw(orjson.dumps(found.vectors, option=orjson.OPT_SERIALIZE_NUMPY))
            answer: schema.Embedded = {"vectors": rows, "unknown": found.unknown}
            if any(found.guessed):
                answer["guessed"] = found.guessed
            return answer

        return await (slow if sum(map(len, body.texts)) > LONG_TEXT else quick).answer(embedded)


def _add_browsing(routes: APIRouter, quick: _Queries, model: Served) -> None:
    rising, is_live = Rising(), not isinstance(model, SavedModel)
    typed = _Queries(model, 1)  # a first guess can take seconds, and the page's polls must not wait

    @routes.get("/v1/words", response_model=list[schema.Counted])
    async def words(
        prefix: Annotated[str, Query(max_length=schema.MAX_QUERY_CHARACTERS)] = "", top: Top = 10
    ) -> Response:
        """The most frequent words that start with `prefix`."""
        return await quick.answer(lambda vectors: browse.completions(vectors, prefix, top))

    @routes.get("/v1/map", response_model=list[schema.Point])
    async def neighbourhood(word: Text, top: Top = 30) -> Response:
        """The word, then its neighbours, placed by their first two principal components."""
        return await quick.answer(lambda vectors: browse.neighbourhood(vectors, word, top), word)

    @routes.get("/v1/explore", response_model=schema.Exploration)
    async def explore(q: Text, top: Top = 30) -> Response:
        """How each term of a query is taken; then the query and its neighbours, placed."""
        return await typed.answer(lambda vectors: exploration(vectors, q, top))

    @routes.get("/v1/overview", response_model=schema.Overview)
    async def overview(top: Top = 10) -> Response:
        """Progress, rising and new words, and those that moved most between two checkpoints."""
        known = {"status": model.status(), "live": is_live, "movers": scored(model.movers()[:top])}
        return await quick.answer(
            lambda vectors: (
                known | {"rising": rising.top(vectors, top), "newest": browse.newest(vectors, top)}
            )
        )


def _add_monitoring(routes: APIRouter, model: Served, access: Access) -> None:
    @routes.get("/healthz", response_model=schema.Detail, responses={503: {"model": schema.Detail}})
    async def health(request: Request) -> Response:
        """503 when training has died, cannot save, or is stuck. Needs no token."""
        now = model.status()
        if now.problem is None:
            return _json({"detail": "ok"}, version=now.checkpoint_version)
        trusted = access.accepts_credentials(request.headers.get("authorization", ""))
        detail = now.problem if trusted else "Unhealthy; send the token to see why."
        return _json({"detail": detail}, 503, now.checkpoint_version)

    @routes.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """Counters and gauges in Prometheus's text format."""
        return Response(prometheus_text(model.status()), media_type=CONTENT_TYPE_PLAIN_0_0_4)


def _declare_token(openapi: dict[str, Any]) -> None:
    openapi["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    openapi["security"] = [{"token": []}]


def _json(content: object, status_code: int = 200, version: int | None = None) -> Response:
    headers = {VERSION_HEADER: str(version or 0), "X-Content-Type-Options": "nosniff"}
    return Response(msgspec.json.encode(content), status_code, headers, "application/json")


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    """Names the first fault. The stock answer would repeat the whole input."""
    fault = error.errors()[0]
    place = ".".join(map(str, fault["loc"]))
    return _refusal(f"{place}: {fault['msg']}; /openapi.json describes the request.", 422)


async def _unavailable(_: Request, error: Streamw2vError) -> Response:
    return _json({"detail": str(error)}, 503)


def _refusal(detail: str, status_code: int) -> Response:
    return Response(msgspec.json.encode({"detail": detail}), status_code, None, "application/json")
