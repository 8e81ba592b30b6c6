"""Serves the files of `page/`. They hold nothing of the model, and so need no token."""

from importlib import resources

from fastapi import APIRouter, Response

MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade could mix old modules with new
}


def add_page(routes: APIRouter) -> list[str]:
    """Returns the paths that it added."""
    paths = []
    for file in resources.files("streamw2v.serve").joinpath("page").iterdir():
        if media_type := MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            paths.append("/" if file.name == "index.html" else f"/{file.name}")
            _add_file(routes, paths[-1], file.read_bytes(), media_type)
    return paths


def _add_file(routes: APIRouter, path: str, content: bytes, media_type: str) -> None:
    @routes.get(path, include_in_schema=False)
    async def page_file() -> Response:
        return Response(content, headers=HEADERS, media_type=media_type)
