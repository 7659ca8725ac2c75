"""The dashboard and the report, in a real browser."""

import re
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import incremental_info as ii
from incremental_info.monitor import Monitor
from tests.helpers import texts
from tests.helpers.busy_stream import MOVED, SCATTERED, busy_monitor
from tests.helpers.markup import MARKUP, changed_monitor
from tests.helpers.streams import agreeing
from tests.helpers.watching import eventually, watching


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    """Its address when served, and as a report."""
    monitor, path = busy_monitor(), tmp_path_factory.mktemp("report") / "report.html"
    monitor.report(path)
    with monitor.serve(port=0) as server:
        yield {"live": server.url, "report": path.as_uri()}


live_and_report = pytest.mark.parametrize("form", ["live", "report"])


def names_in(page, list_id):
    return page.locator(f"#{list_id} .opener")


@live_and_report
def test_the_worst_comes_first_and_detail_opens_by_keyboard(page, busy, form):
    page.goto(busy[form])
    expect(page.locator("#verdict")).to_contain_text(re.compile("Needs a look. Segment region 5"))
    expect(page.locator("#concerns")).to_contain_text(re.compile(f"{MOVED[1]} changed at about"))
    expect(page.locator("#headline")).to_contain_text(re.compile("AMI.*from 3,600 rows · NMI"))
    expect(page.locator("#drift-tally")).to_contain_text("2 of ")
    expect(page.locator("#champion")).to_contain_text(re.compile(r"with AMI 0\.\d+ on 3,600 rows"))
    page.click("#classes th >> text=loss")
    expect(names_in(page, "classes").first).to_have_text(SCATTERED)
    expect(names_in(page, "groups").first).to_have_text("region 5")
    expect(page.locator("#challengers")).to_contain_text(re.compile(r"candidate.*better \(\+0\.0"))
    assert sorted(names_in(page, "drift").all_inner_texts()[:2]) == MOVED
    expect(page.locator("#drift")).to_contain_text("moved at 2024-01-01 14:2")
    expect(page.locator("#drift-chart .u-series:visible")).to_have_count(3)
    expect(page.locator("#reference")).to_contain_text("ended at 2024-01-01 01:00:00")
    page.locator("#classes input").fill("category 1")
    expect(page.locator("#classes")).to_contain_text("6 of 60")
    for key in ("Tab", "Enter", *["Tab"] * 5, "Enter"):  # Sorts by name, and opens the first.
        page.keyboard.press(key)
    expect(names_in(page, "classes").first).to_have_text(re.compile("category 1$"))
    expect(page.locator("#classes .detail:visible")).to_contain_text("the largest are")
    page.click("#show-clusters")
    expect(page.locator("#clusters")).to_contain_text("6 of 197 clusters")


@live_and_report
def test_an_event_leads_to_its_moment_and_the_address_keeps_it(page, busy, form):
    page.goto(busy[form])
    expect(page.locator("#counts")).to_contain_text("2024-01-01 17:59:59 UTC")
    page.locator("#events li", has_text="Rule fired").locator("button").first.click()
    page.wait_for_url(re.compile("event="))
    chosen = parse_qs(urlsplit(page.url).fragment)
    assert int(chosen["to"][0]) - int(chosen["from"][0]) == 8 * 3600
    page.reload()
    expect(page.locator("#range")).to_have_value("zoomed")
    page.select_option("#zone", "America/New_York")
    page.wait_for_url(re.compile("zone="))
    expect(page.locator("#drift")).to_contain_text("moved at 2024-01-01 09:2")
    expect(page.locator("#concerns")).to_contain_text(re.compile(r"about 2024-01-01 09:2\d EST"))
    assert "UTC" not in page.locator("main").inner_text()
    page.locator("#score-chart").scroll_into_view_if_needed()
    box = page.locator("#score-chart .u-over").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 50)
    before = page.url
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50, steps=3)
    page.mouse.up()
    page.wait_for_url(lambda url: url != before, timeout=5000)
    chosen = parse_qs(urlsplit(page.url).fragment)
    assert float(chosen["to"][0]) - float(chosen["from"][0]) == pytest.approx(2 * 3600, rel=0.02)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_and_a_tap_reads_a_cell(page, busy, scheme):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme=scheme)
    page.goto(busy["live"])
    for section in ("All measures", "Heat map"):
        page.click(f"#contents >> text={section}")
    expect(page.locator("#map-rows div")).to_have_count(60)
    assert len(set(page.locator("#map-rows div").all_inner_texts())) == 60
    page.click("#map", position={"x": 5, "y": 13 * 41 + 5})
    expect(page.locator("#map-readout")).to_contain_text(SCATTERED)
    page.keyboard.press("ArrowDown")
    expect(page.locator("#map-readout")).to_contain_text("category 42")
    expect(page.locator("#measures")).to_contain_text(
        re.compile("Mutual information.*nats. How much.*Higher is")
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    red = page.evaluate("parseInt(getComputedStyle(document.body).backgroundColor.slice(4))")
    assert (red < 128) == (scheme == "dark")


def test_many_tabs_load_and_get_only_what_changed_and_is_in_view(page, busy):
    for _ in range(7):
        (tab := page.context.new_page()).goto(busy["live"])
        expect(tab.locator("#stream")).to_have_text("catalogue")
    page.goto(busy["live"])
    expect(page.locator("#score-chart .u-legend")).to_be_visible()
    with page.expect_response(lambda response: "curves" not in response.url) as answer:
        pass
    assert not {"map", "clusters", "measures"} & set(re.split("%2C|[=&]", answer.value.url))
    assert set(answer.value.json()) <= {"top"}


@live_and_report
def test_labels_stay_text(page, tmp_path, form):
    monitor = changed_monitor()
    monitor.report(tmp_path / "report.html")
    with monitor.serve(port=0) as server:
        page.goto(server.url if form == "live" else (tmp_path / "report.html").as_uri())
        expect(page.locator("#headline")).to_contain_text(
            f"{monitor.snapshot()['scores']['nmi']:.3f}"
        )
        for place in ("#stream", "#classes", "#drift", "#events", "#map-box"):
            expect(page.locator(place)).to_contain_text("<script>")
        assert page.locator("body script, body img").count() == 0


def test_a_reset_and_one_that_fails(page):
    monitor = changed_monitor()
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#reference")).to_contain_text("ended at row 500")
        page.click("#reset")
        expect(page.locator("#drift")).to_contain_text("collecting the reference")
        expect(page.locator("#reset-result")).to_contain_text("The baseline was reset")
        page.route("**/reset", lambda route: None)
        page.click("#reset")
        expect(page.locator("#reset-result")).to_contain_text("did not answer")
        page.unroute("**/reset")
    page.click("#reset")
    expect(page.locator("#reset-result")).to_contain_text("Nothing was reset")


def test_a_refused_token_and_a_pause_are_named(page, monkeypatch):
    monkeypatch.setattr("incremental_info._stream.intake.throughput._STALLED_AFTER", 0)
    (monitor := Monitor(window=ii.Fading(500))).update_many(*agreeing(3000, 3))
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#verdict")).to_contain_text("No rows have arrived for")
        expect(page.locator("#headline")).to_contain_text(re.compile(r"\d AMI from the last 1,000"))
        page.route("**/api/view*", lambda route: route.fulfill(status=401))
        expect(page.locator("#verdict")).to_contain_text("refused the token")


def test_a_topic_and_the_clusters_show_their_rows_as_text(page):
    rows = texts.stream([(5000, 0), (3000, 0.1)])
    monitor = Monitor(labelled=False, features=["embedding"], text="title")
    titles = [f"{MARKUP} {text}" for text in rows.texts]
    monitor.update_many(None, rows.clusters, features=rows.features() | {"title": titles})
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#topic-examples")).to_contain_text(re.compile("<script>.*arcade"))
        expect(page.locator("#profiles")).to_contain_text(re.compile("glyph.*<script>"))
        assert page.locator("body script, body img").count() == 0


def test_the_page_through_empty_live_stalled_and_disconnected(page, monkeypatch):
    monitor, status = Monitor(window=ii.Sliding(timedelta(seconds=150))), page.locator("#status")
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#verdict")).to_contain_text("waiting for the first row")
        expect(page.locator("#window")).to_have_text("scores over the last 2 min 30 s")
        monitor.update("a", 1, t=100)
        expect(page.locator("#verdict")).to_contain_text("Too little data to judge")
        expect(page.locator("#summary")).to_have_attribute("data-level", "muted")
        expect(page.locator("#headline")).to_contain_text(re.compile("1.000.*too few rows"))
        monitor.advance(300)
        monkeypatch.setattr("incremental_info._stream.intake.throughput._STALLED_AFTER", 0)
        expect(status).to_have_text("stalled")
        expect(page.locator("#headline")).not_to_contain_text("1.000")
    expect(status).to_have_text("disconnected")
    drawn = "document.querySelector('#score-chart canvas').toDataURL()"
    in_light = page.evaluate(drawn)
    page.emulate_media(color_scheme="dark")
    eventually(lambda: page.evaluate(drawn) != in_light, seconds=10)
    monkeypatch.undo()
    with monitor.serve(port=urlsplit(server.url).port):
        monitor.update("a", 1, t=301)
        expect(status).to_have_text("live")


def test_stopped_labels_and_the_counters_are_explained(page):
    monitor, (true, pred) = Monitor(drift=[MARKUP]), agreeing(1000, 3)
    monitor.update_many(true, pred)
    monitor.update_many(None, pred)
    monitor.update_many(None, [1, 1], id=[7, 7])
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#verdict")).to_contain_text("Needs a look")
        expect(page.locator("#headline")).to_contain_text("out of date")
        expect(page.locator("#summary")).to_contain_text(
            re.compile("have had no label.*<script>", re.S)
        )
        expect(page.locator("#counts")).to_contain_text("1,000 skipped · 1 pending · 1 duplicates")
        page.click("#counts")
        expect(page.locator("#counters")).to_contain_text("1,000 with an empty label")


def test_names_that_differ_late_stay_apart_without_labels_too(page):
    names = np.array([f"{'x' * 400}{n}{'y' * 400}" for n in range(3)])[np.arange(90) % 3]
    monitor = Monitor(labelled=False, by="site")
    monitor.update_many(None, np.arange(90) % 2, features={"site": names})
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(names_in(page, "groups")).to_have_count(3)
        expect(page.locator("#blame-card")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") == 1360


def test_the_demo_dashboard(page):
    with watching("--dashboard", command="demo") as demo:
        page.goto(demo.url)
        expect(page.locator("#notice")).to_contain_text("demo with planted faults")
        for text in ("only renumbered", "Rule fired"):
            expect(page.locator("#events")).to_contain_text(text, timeout=50_000)
        expect(names_in(page, "groups").first).to_have_text("west")
        demo.process.terminate()
        assert demo.process.wait(30) == 0


@pytest.mark.parametrize(
    ("clean_shares", "verdict"),
    [([0.9, 0.4, 0.55], "dropped at about row 20,"), ([0.9, 0.4, 0.9], "All is")],
)
def test_a_fall_stands_until_the_score_has_recovered(page, clean_shares, verdict):
    random, monitor = np.random.default_rng(0), Monitor(window=ii.Sliding(1000))
    true, noise = random.integers(5, size=(2, 60_600))
    is_clean = random.random(60_600) < np.repeat(clean_shares, 20_200)
    monitor.update_many(true, np.where(is_clean, true, noise))
    with monitor.serve(port=0) as server:
        page.goto(server.url)
        expect(page.locator("#verdict")).to_contain_text(verdict)
        expect(page.locator("#headline")).to_contain_text(
            re.compile(r"interval.*0\.\d+.* 1,000 rows")
        )
