"""A reverse proxy that puts a service under a path prefix, and can fail as real ones do."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "/team/words"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy = self.server
        proxy.paths.append(self.path)
        if proxy.delayed and proxy.delayed in self.path:
            proxy.released.wait()
        if not self.path.startswith(f"{PREFIX}/"):
            status, headers, body = 404, {}, b"Not Found"
        elif proxy.error:
            status, headers, body = proxy.error[0], {}, proxy.error[1]
        else:
            answer = proxy.upstream.get(self.path.removeprefix(PREFIX))
            status, headers, body = answer.status_code, answer.headers, answer.content
        with suppress(ConnectionError):  # the page has given up
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


class Proxy(ThreadingHTTPServer):
    request_queue_size = 64
    error = None  # (status, body) to answer with
    delayed = None  # requests whose path holds this wait for `released`

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), Handler)
        self.upstream, self.paths, self.released = upstream, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}{PREFIX}/"


@contextmanager
def proxy_of(client):
    with Proxy(client) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield proxy
        finally:
            proxy.error = 503, b""
            proxy.released.set()
            proxy.shutdown()
