"""The page while the model changes: it follows, but not under the user's hand."""

import numpy as np
import pytest
from playwright.sync_api import expect

from rigs.handmade import numbered_words, save
from rigs.services import serve, wait_for
from tests.serve.page.steps import PHONE, boxes, eventually, reaches, shows, words

WORDS = numbered_words(30)


@pytest.fixture(scope="module")
def changing(tmp_path_factory):
    """A service whose model the tests replace. It has none at first."""
    model = tmp_path_factory.mktemp("changing") / "model"
    with serve(model) as client:

        def publish(vectors, **progress):
            version = str(save(model, vectors, **progress))
            wait_for(lambda: client.get("/healthz").headers["x-model-version"] == version)
            return version

        client.publish = publish
        yield client


def shuffled(seed):
    rng = np.random.default_rng(seed)
    return {word: rng.normal(size=16) for word in rng.permutation(WORDS).tolist()}


def test_from_no_model_to_a_new_word(visit, changing):
    page = visit(f"{changing.base_url}/#q=lynx")
    expect(page.locator("#health")).to_have_text("Waiting for a checkpoint")
    expect(
        page.locator("#advice code:visible", has_text="streamw2v train text.txt")
    ).to_be_visible()
    vectors = shuffled(0)
    reaches(page, f"As of checkpoint {changing.publish(vectors)}")
    expect(page.locator("#notice")).to_have_text("“lynx” has no vector yet.")
    page.hover("#notice")  # there is nothing here to hold still
    changing.publish(vectors | {"lynx": vectors[WORDS[3]]}, loss=1.25, tokens_per_second=3e6)
    eventually(page, lambda: words(page, "#neighbours")[:1] == [WORDS[3]])
    eventually(page, lambda: words(page, "#newest")[0] == "lynx")
    expect(page.locator("#throughput-now")).to_have_text("3M")
    expect(page.locator("#loss")).to_contain_text("1.250")


def point(page, link):
    link.hover()
    return lambda: page.mouse.move(0, 0)


def focus(page, link):
    page.keyboard.press("Tab")
    link.focus()
    return lambda: page.focus("#search")


def touch(page, link):
    link.scroll_into_view_if_needed()
    screen, box = page.context.new_cdp_session(page), link.bounding_box()
    finger = {"x": box["x"] + 9, "y": box["y"] + 9}
    screen.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
    return lambda: screen.send(
        "Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []}
    )


@pytest.mark.parametrize(("use", "device"), [(point, {}), (focus, {}), (touch, PHONE)])
def test_lists_and_the_map_hold_still_while_they_are_used(visit, changing, use, device):
    changing.publish(shuffled(0))
    page = visit(f"{changing.base_url}/#q={WORDS[0]}", **device)
    shows(page, WORDS[0])
    for seed, part in enumerate(["#map", "#newest"], 1):
        let_go = use(page, page.locator(f"{part} a").first)

        def picture(part=part):
            return words(page, part), boxes(page, f"{part} a")

        before = picture()
        reaches(page, f"As of checkpoint {changing.publish(shuffled(seed))}")
        held = page.locator(f".held:has({part}) .paused")
        eventually(page, held.is_visible)
        assert picture() == before
        let_go()
        eventually(page, lambda part=part, before=before: words(page, part) != before[0])
        expect(held).to_have_count(0)


def test_the_map_keeps_its_orientation_when_its_axes_swap(visit, changing):
    cloud = np.linalg.qr(np.random.default_rng(0).normal(size=(len(WORDS), 3))).Q

    def publish(spreads):
        rows = np.column_stack([cloud * spreads, np.ones(len(WORDS))])
        changing.publish(dict(zip(WORDS, rows, strict=True)))

    def dots():
        script = """all => all.map(dot =>
            [dot.dataset.word, [dot.cx.baseVal.value, dot.cy.baseVal.value]])"""
        return dict(page.locator("#map circle[data-word]").evaluate_all(script))

    publish([1.0, 0.8, 0.6])
    page = visit(f"{changing.base_url}/#q={WORDS[0]}")
    shows(page, WORDS[0])
    first = before = dots()
    for spreads in ([0.8, 1.0, 0.6], [0.9, 0.8, 1.0]):
        publish(spreads)
        eventually(page, lambda before=before: dots() != before)
        before = dots()
        moves = [np.subtract(before[word], first[word]) for word in before.keys() & first]
        assert len(moves) > 20
        assert np.linalg.norm(moves, axis=1).mean() < 50  # pixels; a swap moves them 200
