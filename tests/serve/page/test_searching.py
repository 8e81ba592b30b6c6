"""Addresses, notices, and searching by keyboard, input method and touch."""

from urllib.parse import quote, unquote

from playwright.sync_api import expect

from tests.serve.page.conftest import MARKUP, TEMPLATE
from tests.serve.page.steps import PHONE, any_overlap, boxes, enter, overlap, shows, words


def test_each_query_has_an_address_even_under_a_path_prefix(visit, proxy, client):
    page = visit(proxy.url)
    for letters, subject in [("gui", "guitar"), ("tari", "guitarist")]:
        page.locator("#search").press_sequentially(letters)
        shows(page, subject)
    page.locator("#neighbours").get_by_text("banjo").click()
    shows(page, "banjo")
    enter(page, "electric guitar")
    shows(page, "electric guitar")
    assert page.url == f"{proxy.url}#q=electric+guitar"

    for move, typed, subject in [
        (page.go_back, "banjo", "banjo"),
        (page.go_back, "guitari", "guitarist"),
        (page.go_forward, "banjo", "banjo"),
        (page.reload, "banjo", "banjo"),
    ]:
        move()
        shows(page, subject)
        expect(page.locator("#search")).to_have_value(typed)
        expect(page).to_have_title(f"{typed} · streamw2v")
    page.evaluate("history.go(-2)")  # the letters of one word were one step
    expect(page).to_have_url(proxy.url)
    expect(page.locator("#answer")).to_be_hidden()
    assert all("/v1/" in path for path in proxy.paths if "banjo" in path)
    assert "banjo" not in client.process.log()


def test_the_page_says_when_it_shows_something_else(visit, client):
    page = visit(f"{client.base_url}/#q=guitar")
    notice = page.locator("#notice")
    shows(page, "guitar")
    expect(notice).to_be_empty()
    for typed, subject, said in [
        ("gutiar", "guitar", "“gutiar” has no vector, so it is corrected to “guitar”."),
        ("nap", "napoleon", "“nap” has no vector, so it is completed to “napoleon”."),
        ("GUITAR", "guitar", "“GUITAR” is read as “guitar”."),
        ("75192", "<num>", "“75192” is read as “<num>”. “<num>” stands for a whole class"),
        ("qqq banjo", "banjo", "“qqq” has no vector, and is left out."),
        ("electirc guitar", "electric guitar", "corrected to “electric”."),
    ]:
        enter(page, typed)
        expect(notice).to_contain_text(said)
        shows(page, subject)
    assert set(words(page, "#neighbours")[:4]) == {"guitarist", "bass", "banjo", "voltage"}
    assert "guitarist" in words(page, "#added")

    enter(page, "guitra")
    shows(page, "guitrash")
    notice.get_by_role("link", name="guitar").click()
    shows(page, "guitar")
    for typed, said in [("qqq", "“qqq” has no vector yet."), ("?!", "“?!” holds nothing")]:
        enter(page, typed)
        expect(notice).to_contain_text(said)
        assert words(page, "#results") == []


def test_words_stay_text_in_the_page_and_in_its_address(visit, client):
    page = visit(client.base_url)
    expect(page.locator("#movers bdi")).to_have_text([MARKUP[0]])
    for word in MARKUP:
        page.locator("#newest").get_by_text(word, exact=True).click()
        shows(page, word)
        assert set(words(page, "#neighbours")[:3]) == {"plain", *MARKUP} - {word}
    page.reload()
    shows(page, MARKUP[-1])
    page.goto(f"{client.base_url}/#q={quote('<img src=x onerror=window.ran=1>')}")
    expect(page.locator("#notice")).to_contain_text("“<img src=x onerror=window.ran=1>”")
    assert page.locator("body img, body script").count() == 0
    assert page.evaluate("window.ran") is None


def test_by_keyboard(visit, client):
    page = visit(client.base_url)
    box, chosen = page.get_by_role("combobox"), page.get_by_role("option", selected=True)
    expect(box).to_be_focused()
    page.keyboard.type("nap")
    expect(page.get_by_role("option")).to_have_text(["napoleon", "naples"])
    for key, options in [("Down", ["napoleon"]), ("Up", []), ("Up", ["naples"])]:
        page.keyboard.press(f"Arrow{key}")
        expect(chosen).to_have_text(options)
    expect(box).to_have_attribute("aria-activedescendant", chosen.get_attribute("id"))
    page.keyboard.press("Escape")
    expect(box).to_have_attribute("aria-expanded", "false")
    expect(box).to_have_value("nap")
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    shows(page, "naples")
    expect(box).to_have_value("naples")

    page.keyboard.press("Tab")
    expect(page.locator("#neighbours a").first).to_be_focused()
    expect(page.locator(":focus")).to_have_css("outline-style", "solid")
    page.keyboard.press("Enter")
    shows(page, "napoleon")
    page.keyboard.press("Tab")
    expect(page.locator("#neighbours a").first).to_be_focused()
    page.keyboard.type("/bass")
    shows(page, "bass")


def test_nothing_is_searched_while_an_input_method_composes(visit, client):
    page = visit(client.base_url)
    expect(page.get_by_role("option").first).to_be_visible()
    method = page.context.new_cdp_session(page)
    for text in ("m", "ma", "mao"):
        ends = {"selectionStart": len(text), "selectionEnd": len(text)}
        method.send("Input.imeSetComposition", {"text": text, **ends})
        page.clock.run_for(500)
    for key in ("ArrowDown", "Enter"):  # as Chromium sends them, and as Safari does
        page.dispatch_event("#search", "keydown", {"key": key, "isComposing": True})
        page.dispatch_event("#search", "keydown", {"key": key, "keyCode": 229})
    expect(page.locator("#search")).to_have_value("mao")
    expect(page.get_by_role("option", selected=True)).to_have_count(0)
    assert "#" not in page.url

    method.send("Input.insertText", {"text": "猫"})
    shows(page, "猫")
    assert unquote(page.url).endswith("#q=猫")
    assert not [url for url in page.requested if "=m" in url]


def labels_are_clear(page):
    labels, [area, hub] = boxes(page, "#map a, #map .centre"), boxes(page, "#map, #map .hub")
    assert len(labels) > 4
    assert not any_overlap(labels)
    assert not any(overlap(label, hub) for label in labels)
    assert all(area["left"] <= box["left"] and box["right"] <= area["right"] for box in labels)


def test_labels_cover_nothing_on_a_log_model(visit, client):
    page = visit(f"{client.base_url}/#q={TEMPLATE[2]}")
    shows(page, TEMPLATE[2])
    labels_are_clear(page)


def test_on_a_phone(visit, client):
    page = visit(f"{client.base_url}/#q={TEMPLATE[2]}", **PHONE)
    shows(page, TEMPLATE[2])
    labels_are_clear(page)
    expect(page.get_by_role("option")).to_have_count(1)
    targets = boxes(page, "a, input, [role=option]")
    assert min(min(box["width"], box["height"]) for box in targets) >= 43.9
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    word = page.locator("#newest").get_by_text("plain")
    word.scroll_into_view_if_needed()
    expect(page.locator("#subject")).not_to_be_in_viewport()
    word.tap()
    shows(page, "plain")
    expect(page.locator("#subject")).to_be_in_viewport()
    expect(page.locator("#neighbours a").first).to_be_in_viewport()
