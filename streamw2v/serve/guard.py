"""Turns away requests that are not allowed, or too large, before any route sees them."""

from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from streamw2v.serve.access import Access
from streamw2v.serve.schema import MAX_BODY_BYTES


class Guard:
    def __init__(self, app: ASGIApp, access: Access, open_paths: Collection[str]) -> None:
        self.app = app
        self.access = access
        self.open_paths = open_paths

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        answer = self.app
        if not self.access.accepts_host(headers.get("host", "")):
            detail = "Use localhost, or start the service with a token to use other host names."
            answer = JSONResponse({"detail": detail}, 403)
        elif scope["path"] not in self.open_paths and not self.access.accepts_credentials(
            headers.get("authorization", "")
        ):
            detail = "The token is missing or wrong; send `Authorization: Bearer TOKEN`."
            answer = JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        elif float(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            detail = f"The body is over {MAX_BODY_BYTES:,} bytes; send fewer texts at a time."
            answer = JSONResponse({"detail": detail}, 413)
        await answer(scope, receive, send)
