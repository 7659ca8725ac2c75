"""The page's past periods, clusters, versions and overview, in a real browser."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import incremental_info as ii
from tests.helpers.cutting import fed
from tests.helpers.watching import LOG, SHOP, json_lines, serving


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    """Class 3 was broken at one site in rows 20,001 to 26,000, and a new version came later."""
    random, numbers = np.random.default_rng(0), np.arange(60_000)
    true, sites = random.integers(4, size=60_000), random.choice(["fr", "de"], 60_000)
    is_bad = (abs(numbers - 22_999.5) < 3000) & (sites == "de") & (true == 3)
    is_bad |= random.random(60_000) < 0.05
    pred = (np.where(is_bad, random.integers(3, size=60_000), true) + (numbers >= 45_000)) % 4
    columns = {"site": sites, "price": random.normal(20 * true, 3), "v": numbers // 45_000}
    settings = {"by": "site", "features": ["price"], "model_version": "v"}
    monitor = fed(true, pred, columns=columns, window=ii.Sliding(2000), **settings)
    monitor.report(path := tmp_path_factory.mktemp("report") / "report.html")
    with monitor.serve(port=0) as server:
        yield {"live": server.url, "report": path.as_uri()}


@pytest.mark.parametrize("form", ["live", "report"])
def test_an_incident_opens_to_its_causes_and_the_blame_follows_it(page, mended, form):
    page.goto(mended[form])
    expect(page.locator("#verdict")).to_contain_text(re.compile("All (is|was) well|doing well"))
    expect(page.locator("#incidents-title")).to_have_text("1 incident, none still open")
    first_card = page.locator("main > section").first.get_attribute("id")
    assert first_card == {"live": "summary", "report": "incidents-card"}[form]
    expect(page.locator("#score-chart .incident-span")).to_have_count(1)
    page.locator("#score-chart .marker[title^='Incident opened']").click()
    expect(page.locator("#events .chosen")).to_contain_text("Incident opened")
    expect(page.locator("#causes")).to_have_text("Nothing is clearly worse than in the baseline.")
    expect(page.locator("#events")).to_contain_text("4 of its 4 clusters match the previous")
    expect(page.locator("#profiles")).to_contain_text(re.compile(r"price above 4\d.*100% of it"))
    incident = page.locator("#events li", has_text="Incident").last
    incident.locator("button").click()
    expect(incident.locator("details")).to_contain_text("Class 3 in site de, where")
    expect(page.locator("#causes li").first).to_contain_text("Class 3 in site de, where")
    expect(page.locator("#groups-card .period")).to_contain_text(re.compile("From row (19|20),"))
    expect(page.locator("#classes .opener").first).to_have_text("3")
    expect(page.locator("#groups .opener").first).to_have_text("de")


def test_a_finger_zooms_and_the_arrow_stops_at_the_present(page, mended):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(mended["live"])
    page.locator("#score-chart .u-over").scroll_into_view_if_needed()
    box, session = (
        page.locator("#score-chart .u-over").bounding_box(),
        page.context.new_cdp_session(page),
    )
    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True})
    for kind, share in (("Start", 0.35), ("Move", 0.39), ("Move", 0.44), ("End", None)):
        points = [{"x": box["x"] + share * box["width"], "y": box["y"] + 50}] if share else []
        session.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    expect(page.locator("#causes li").first).to_contain_text("Class 3 in site de, where")
    for _ in range(30):
        page.locator("#later").dispatch_event("click")
    assert max(map(float, re.findall(r"(?:from|to|last)=([\d.]+)", page.url))) <= 60_000
    for _ in range(30):
        page.locator("#earlier").dispatch_event("click")
    expect(page).to_have_url(re.compile("from=0&"))


def test_the_class_that_broke_comes_before_those_that_are_always_hard(page):
    random = np.random.default_rng(0)
    true, noise = random.integers(8, size=(2, 20_000))
    chances = np.where(true < 6, 0.6, 0.3 * (true == 7) * (np.arange(20_000) > 15_000))
    pred = np.where(random.random(20_000) < chances, noise % 6, true)
    with fed(true, pred, window=ii.Sliding(2000)).serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#classes .opener").first).to_have_text("7")


def test_the_heat_map_keeps_its_diagonal_after_a_renumbering(page):
    labels = np.arange(1000) % 4
    monitor = fed(labels, labels, window=ii.Sliding(1000))
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#causes")).to_contain_text("no baseline")
        page.click("#contents >> text=Heat map")
        expect(page.locator("#map-columns div")).to_have_text(list("0123"))
        monitor.update_many(labels, (labels + 1) % 4)
        expect(page.locator("#map-columns div")).to_have_text(list("1230"))


def test_the_overview_has_the_worst_first_and_fits_a_phone(page, tmp_path):
    (tmp_path / "log.jsonl").write_text(
        "".join(json_lines(3000) + ['{"y": 1, "c": 0}\n', '{"y": 2, "c": 0}\n'] * 900)
    )
    (config := tmp_path / "monitors.toml").write_text(SHOP + LOG)
    page.set_viewport_size({"width": 360, "height": 700})
    with serving(config) as server:
        page.goto(server.url)
        expect(page.locator("#tally")).to_have_text(
            "2 streams: 1 to look at, 1 with too little data"
        )
        expect(page.locator(".stream a")).to_have_text(["log", "shop"])
        assert len(page.locator(".stream polyline").first.get_attribute("points").split()) > 10
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.click("text=log")
        expect(page.locator("#verdict")).to_contain_text("Needs a look")
        page.click("#back")
        expect(page.locator("#tally")).to_contain_text("2 streams")
