"""What the page says about the service: locked, waiting, live, saved, or not answering."""

import re
import signal

from playwright.sync_api import expect

from rigs.services import service, wait_for
from tests.serve.page.steps import boxes, enter, eventually, reaches, shows, words
from tests.support.learning import topic_lines

TOKEN = "s3cret"


def log_in(page):
    expect(page.locator("#token")).to_be_focused()
    expect(page.locator("#search")).to_be_hidden()
    for typed, error in [("guess", "refused that token"), ("密码", "ASCII")]:
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        expect(page.locator("#token")).to_have_accessible_description(re.compile(error))
    [field], [message] = boxes(page, "#token"), boxes(page, "#token-error")
    assert 0 < message["top"] - field["bottom"] < 20
    page.fill("#token", f" {TOKEN} ")
    page.keyboard.press("Enter")
    expect(page.locator("#search")).to_be_focused()
    page.keyboard.type(TOKEN)  # a second time
    page.keyboard.press("Enter")
    expect(page.locator("#search")).to_have_value("")
    expect(page.locator("#notice")).to_contain_text("token, so it was not searched for")


def test_a_trainer_from_its_token_to_its_end(visit, cli, tmp_path):
    options = ["--model", tmp_path / "model", "--serve", 0, "--threads", 1, "--replay", 0]
    with service("train", *options, "--sample", 0, env={"STREAMW2V_TOKEN": TOKEN}) as client:
        trainer, page = client.process, visit(client.base_url)

        def send(lines):
            trainer.stdin.write("".join(f"{line}\n" for line in lines).encode())
            trainer.stdin.flush()

        log_in(page)
        page.reload()
        expect(page.locator("#health")).to_have_text("Waiting for text")
        expect(page.locator("#advice code:visible").first).to_contain_text("| streamw2v train")

        enter(page, "cata")
        eventually(page, lambda: send(topic_lines(200)) or page.inner_text("#health") == "Live")
        shows(page, "cata")
        expect(page.locator("#advice")).to_be_hidden()
        news = [f"lynx {line}" for line in topic_lines(20, length=4)]
        eventually(page, lambda: send(news) or words(page, "#rising")[:1] == ["lynx"])
        cli("forget", "lynx", "--model", tmp_path / "model")
        eventually(page, lambda: "lynx" not in words(page, "main"))

        lines = page.locator("#throughput polyline").count()
        trainer.send_signal(signal.SIGSTOP)
        try:
            enter(page, "seaa")
            expect(page.locator("#subject")).to_have_text("seaa")
            assert words(page, "#results") == []
            wait_for(lambda: page.clock.run_for(16_000) or page.is_visible("#problem"))
            expect(page.locator("#health")).to_have_text("Not answering")
            expect(page.locator("#problem")).to_contain_text("has not answered in 5 s")
            expect(page.locator("#notice")).to_contain_text("No answer.")
            expect(page.locator("#throughput-now")).to_have_text("–")
        finally:
            trainer.send_signal(signal.SIGCONT)
        shows(page, "seaa")
        expect(page.locator("#problem")).to_be_hidden()
        assert page.locator("#throughput polyline").count() > lines

        trainer.terminate()
        assert trainer.wait() == 0
        expect(page.locator("#problem")).to_contain_text("The service cannot be reached.")
        assert not [url for url in [page.url, *page.requested] if TOKEN in url or "guess" in url]


def test_an_old_checkpoint_is_not_drawn_as_live(visit, client):
    page = visit(client.base_url)

    def an_hour_later(route):
        answer = route.fetch().json()
        answer["status"]["checkpoint_age"] = 3600
        route.fulfill(json=answer)

    page.route("**/v1/overview*", an_hour_later)
    page.reload()
    expect(page.locator("#health")).to_have_text("As of checkpoint 1")
    expect(page.locator("#saved")).to_have_text("60 min ago")
    expect(page.locator("#throughput-now")).to_have_text("–")
    expect(page.locator(".chart polyline")).to_have_count(0)
    page.unroute_all(behavior="ignoreErrors")


def test_a_proxys_errors_get_plain_messages(visit, proxy):
    page = visit(f"{proxy.url}#q=guitar")
    shows(page, "guitar")
    for status, body, said in [
        (502, b"<html>Bad Gateway</html>", "A proxy could not reach the service (HTTP 502)."),
        (503, b'{"detail": "no upstream"}', "A proxy could not reach the service (HTTP 503)."),
        (200, b"<html>Sign in</html>", "Something else answered in place of the service"),
        (404, b"", "The request failed (HTTP 404)."),
    ]:
        proxy.error = status, body
        eventually(page, lambda said=said: said in page.inner_text("#problem"))
        expect(page.locator("#health")).to_have_text("Not answering")
    enter(page, "naples")
    expect(page.locator("#notice")).to_have_text(f"No answer. {said}")
    assert words(page, "#results") == []
    proxy.error = None
    reaches(page, "As of checkpoint 1")
    shows(page, "naples")


def test_a_slow_answer_never_replaces_a_later_one(visit, proxy):
    proxy.delayed = "=banjo"
    page = visit(f"{proxy.url}#q=banjo")
    expect(page.locator("#notice")).to_have_text("Looking…")
    with page.expect_event("requestfailed", lambda request: "explore?q=banjo" in request.url):
        enter(page, "naples")
    shows(page, "naples")
    expect(page.get_by_role("option")).to_have_text(["naples"])


def test_nothing_can_be_typed_before_it_is_known_whether_a_token_is_needed(visit, proxy):
    proxy.delayed = "overview"
    page = visit(proxy.url)
    page.keyboard.type(f"/{TOKEN}\n")
    proxy.released.set()
    expect(page.locator("#search")).to_be_focused()
    expect(page.locator("#search")).to_have_value("")
    assert not [url for url in [page.url, *page.requested] if TOKEN in url]
