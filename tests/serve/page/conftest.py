"""One headless Chromium for all of the page's tests, and one service for those that only read."""

import shutil
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from rigs.handmade import save, topic_vectors
from rigs.services import serve
from tests.serve.page.proxy import proxy_of
from tests.support import lacking

MARKUP = ["<img/src=x/onerror=window.ran=1>", "</text><script>window.ran=1</script>", "a&q=b+#\"'%"]
# The words of one log template have all but the same vector.
TEMPLATE = [f"dfs.datanode.packet{'responder' * (n % 3)}{chr(97 + n)}" for n in range(26)]
VECTORS = {word: np.eye(16)[9] + n * 1e-4 for n, word in enumerate(TEMPLATE)} | topic_vectors(
    "guitar guitarist bass banjo", "electric voltage", "napoleon naples", "<num> the",
    "猫 狗", "guitrash", " ".join(["plain", *MARKUP]),
)  # fmt: skip


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        lacking("chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(scope="package")
def client(tmp_path_factory):
    model = tmp_path_factory.mktemp("page") / "model"
    counts = {"the": 10**7, "guitar": 900, "napoleon": 500}
    save(model, VECTORS, counts, [(MARKUP[0], 0.5)], loss=2.5, tokens_per_second=1.5e6)
    with serve(model) as client:
        yield client


@pytest.fixture
def proxy(client):
    with proxy_of(client) as proxy:
        yield proxy


@pytest.fixture
def visit(browser):
    """Opens a page, which may neither raise an error nor ask for anything outside its address."""
    faults = []

    def visit(address, **device):
        home = str(address).partition("#")[0]
        page = pages.enter_context(browser.new_page(**device))
        page.set_default_timeout(60_000)
        page.requested = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: page.requested.append(request.url))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request))
        page.clock.install()
        page.goto(str(address))
        return page

    with ExitStack() as pages:
        yield visit
    assert faults == []
