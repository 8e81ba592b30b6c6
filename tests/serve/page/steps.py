"""What the page's tests do and look at. Time is moved on, and never waited for."""

from itertools import combinations

from playwright.sync_api import expect

from rigs.services import wait_for

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=60_000)


def enter(page, text):
    page.fill("#search", text)
    page.press("#search", "Enter")


def shows(page, subject):
    expect(page.locator("#map .centre")).to_have_text(subject)
    expect(page.locator("#subject")).to_have_text(subject)


def words(page, selector):
    return page.locator(f"{selector} a").evaluate_all("links => links.map(a => a.dataset.word)")


def boxes(page, selector):
    """Of the visible elements that match."""
    script = "all => all.filter(e => e.checkVisibility()).map(e => e.getBoundingClientRect())"
    return page.locator(selector).evaluate_all(script)


def overlap(a, b):
    across = min(a["right"], b["right"]) - max(a["left"], b["left"])
    return across > 0 and min(a["bottom"], b["bottom"]) > max(a["top"], b["top"])


def any_overlap(all_boxes):
    return any(overlap(a, b) for a, b in combinations(all_boxes, 2))


def eventually(page, condition):
    """Lets the page poll, a second of its time at a go, until the condition holds."""

    def holds():
        if result := condition():
            return result
        page.clock.fast_forward(1000)
        page.evaluate("fetch('healthz').then(() => {}, () => {})")  # as long as a poll takes

    return wait_for(holds)


def reaches(page, state):
    eventually(page, lambda: page.inner_text("#health") == state)
