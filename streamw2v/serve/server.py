"""Runs the HTTP application on a background thread."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from streamw2v.serve.access import Access, listening_socket, url_of
from streamw2v.serve.app import application
from streamw2v.serve.connections import IDLE_SECONDS, LimitedProtocol
from streamw2v.serve.served import Served

log = logging.getLogger(__name__)


@contextmanager
def serving(
    listen: str,
    model: Served,
    access: Access,
    search_threads: int | None = 1,
) -> Iterator[str]:
    """Serves while the block runs, and gives the URL.

    A search takes one thread, so as to leave the cores to training; None lets BLAS use them all.
    """
    with listening_socket(listen, access) as listener, threadpool_limits(search_threads, "blas"):
        config = uvicorn.Config(
            application(model, access),
            http=LimitedProtocol,
            loop="asyncio",
            backlog=4,  # so many are accepted at a time, before any of them is counted
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,  # queries are the users' text
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=IDLE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        config.load()
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
        url = url_of(listener)
        thread.start()
        log.info("Serving on %s", url)
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
