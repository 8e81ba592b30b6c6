"""The page, in headless Chromium."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from rigs.handmade import save, topic_vectors
from rigs.services import serve
from tests.support import lacking

MARKUP = ["<img/src=x/onerror=window.ran=1>", "</text><script>window.ran=1</script>", "a&top=0#\"'"]
VECTORS = topic_vectors("cat dog kitten", "car bus", " ".join(["plain", *MARKUP]))

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        lacking("chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@contextmanager
def opened(browser, client):
    """The page, which may neither raise an error nor ask any other server."""
    home, faults = str(client.base_url), []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(home) or faults.append(request))
        page.goto(home)
        yield page
    assert faults == []


def test_search_map_and_live_panels_with_words_that_stay_text(browser, tmp_path):
    model = tmp_path / "model"
    save(model, VECTORS, movers=[(MARKUP[0], 0.5)], loss=2.5, tokens_per_second=1.5e6)
    with serve(model) as client, opened(browser, client) as page:
        neighbours = page.locator("#neighbours button")
        page.locator("#search").press_sequentially("Kit")
        expect(page.locator("#completions button")).to_have_text(["kitten"])
        expect(page.locator("#map .centre")).to_have_text("kitten")
        expect(page.locator("#map circle")).to_have_count(len(VECTORS))
        assert set(neighbours.all_inner_texts()[:2]) == {"cat", "dog"}

        expect(page.locator("#movers button")).to_have_text([MARKUP[0]])
        for word in MARKUP:
            page.locator("#newest").get_by_text(word, exact=True).click()
            expect(page.locator("#map .centre")).to_have_attribute("data-word", word)
            assert set(neighbours.all_inner_texts()[:3]) == {"plain", *MARKUP} - {word}
        page.fill("#search", "<img src=x>")
        expect(page.locator("#notice")).to_have_text("“<img src=x>” has no vector yet.")
        assert page.locator("body img, body script").count() == 0
        assert page.evaluate("window.ran") is None

        page.fill("#search", "lynx")
        expect(page.locator("#notice")).to_contain_text("lynx")
        expect(page.locator("#throughput-now")).to_have_text("1.5M")
        save(model, VECTORS | {"lynx": VECTORS["cat"]}, loss=1.25, tokens_per_second=3e6)
        expect(neighbours.first).to_have_text("cat")
        expect(page.locator("#newest button").first).to_have_text("lynx")
        expect(page.locator("#loss")).to_contain_text("1.250")
        expect(page.locator("#loss")).to_contain_text("2.500")
        expect(page.locator("#throughput polyline")).to_be_visible()

        client.process.terminate()
        assert client.process.wait() == 0
        expect(page.locator("#health")).to_have_text("the service is not answering")


def test_the_page_asks_for_the_token(browser, tmp_path):
    save(tmp_path / "model", VECTORS)
    with (
        serve(tmp_path / "model", env={"STREAMW2V_TOKEN": "s3cret"}) as client,
        opened(browser, client) as page,
    ):
        for token, health in [("guess", "wrong token"), ("s3cret", "healthy")]:
            expect(page.locator("#newest li")).to_have_count(0)
            page.fill("#token", token)
            page.press("#token", "Enter")
            expect(page.locator("#health")).to_have_text(health)
        page.reload()
        expect(page.locator("#newest li")).to_have_count(len(VECTORS))
        expect(page.locator("#login")).to_be_hidden()
        assert "s3cret" not in page.url
