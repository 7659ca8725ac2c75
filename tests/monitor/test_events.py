import json
import os
import re
import ssl
import threading

import numpy as np
import pytest
import trustme

import incremental_info as ii
from incremental_info._serving import webhook
from incremental_info._stream.record import events
from incremental_info.monitor import Monitor
from tests.helpers.running import refusal, run, start, write_csv
from tests.helpers.streams import agreeing
from tests.helpers.watching import COLUMNS, append, eventually, fetch, watching

SECRET = "/hooks/T0K3N"


def kinds(monitor):
    return [event["kind"] for event in monitor.events() if "rule" in event]


def phases(*agreements, rows=1000):
    """Two classes, and predictions that are all right or all one cluster."""
    true = np.arange(rows * len(agreements)) % 2
    return true, true * np.repeat(agreements, rows)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("nmy < 0.6", "nmi, ami.*clusters.*silence.*js:prediction, js:price"),
        ("js:cost > 0.1", "js:price"),
        ("nmi = 0.6", "NAME < NUMBER"),
        ("nmi <= 0.6", "NAME < NUMBER"),
        ("nmi < nan", "not a number"),
        ("nmi < 0.6 for ever", "nor a duration"),
        ("silence < 5", "silence >"),
    ],
)
def test_a_bad_rule_is_refused_with_the_valid_names(rule, cause):
    with pytest.raises(ValueError, match=cause):
        Monitor(alerts=[rule], drift=["price"])


@pytest.mark.parametrize("length", ["300", "300 rows", "5min"])
def test_a_rule_fires_and_clears_after_its_length(length):
    monitor = Monitor(window=ii.Sliding(40), alerts=[f"NMI < 1e-9 for {length}"])
    true, pred = phases(1, 0, 1)
    pred[200:450] = 0  # Too short to fire it.
    monitor.update_many(true, pred, t=np.arange(3000))
    found = [(x["kind"], x["row"], x["time"]) for x in monitor.events() if "rule" in x]
    assert found == [("firing", 1340, 1339), ("cleared", 2302, 2301)]


@pytest.mark.parametrize("rule", ["nmi < 0.6 for 2000", "nmi < 0.6"])
def test_a_slow_decay_fires_once(rule):
    random, true = np.random.default_rng(0), np.arange(60_000) % 5
    is_right = random.random(60_000) < np.linspace(0.95, 0.65, 60_000)
    monitor = Monitor(window=ii.Sliding(1000), alerts=[rule])
    monitor.update_many(true, np.where(is_right, true, random.integers(5, size=60_000)))
    assert kinds(monitor) == ["firing"]


def test_a_window_of_under_30_rows_neither_fires_nor_clears():
    monitor = Monitor(window=ii.Sliding(29), alerts=["nmi < 0.5", "clusters > 0"])
    monitor.update_many(*phases(0))
    assert kinds(monitor) == []


def test_silence_and_single_rows_are_told_without_another_call():
    heard = []
    monitor = Monitor(alerts=["silence > 1", "nmi < 0.5"], on_event=heard.append)
    for n in range(40):
        monitor.update(n % 2, 0)
    eventually(lambda: len(heard) == 2)
    monitor.update(0, 0)
    eventually(lambda: len(heard) == 3)
    assert [(x["kind"], x["rule"]["name"]) for x in heard] == [
        ("firing", "nmi"),
        ("firing", "silence"),
        ("cleared", "silence"),
    ]


def test_an_alarm_is_told_once_with_its_verdict():
    monitor, (true, pred) = Monitor(), agreeing(12_000, 5)
    monitor.update_many(true[:8100], np.where(np.arange(8100) < 8000, pred[:8100], pred[:8100] + 1))
    assert monitor.events() == [] != monitor.snapshot()["alarms"]
    monitor = Monitor.from_bytes(monitor.to_bytes())
    monitor.update_many(true[8100:], pred[8100:] + 1)
    assert [(x["id"], x["alarm"]["verdict"]) for x in monitor.events()] == [(1, "renumbered")]
    assert monitor.events(after=1) == []


def test_a_listener_that_raises_or_calls_the_monitor_harms_nothing(caplog):
    monitor, heard = Monitor(window=ii.Sliding(100), alerts=["nmi < 0.5 for 50"]), []

    def listener(event):
        heard.append(event["id"])
        if len(heard) == 1:
            monitor.update_many(*phases(1))
            assert monitor.snapshot()["rows"] == 2000
        event.clear()
        raise RuntimeError("a bug of the user's")

    monitor.on_event = listener
    monitor.update_many(*phases(0))
    assert heard == [event["id"] for event in monitor.events()]
    assert kinds(monitor) == ["firing", "cleared"]
    assert "a bug of the user's" in caplog.text
    assert "AssertionError" not in caplog.text
    assert Monitor.from_bytes(monitor.to_bytes()).on_event is None


def lines(*agreements):
    pairs = zip(*(side.tolist() for side in phases(*agreements, rows=400)), strict=True)
    return [json.dumps({"y": y, "c": c}) + "\n" for y, c in pairs]


@pytest.mark.slow
def test_no_event_is_lost_to_a_failing_webhook_and_a_kill(endpoint, log, state, monkeypatch):
    monkeypatch.setenv("INCREMENTAL_INFO_WEBHOOK", endpoint.url)
    options = (
        log,
        *COLUMNS,
        "--follow",
        "--window",
        100,
        "--state",
        state,
        "--alert",
        "nmi < 0.5",
        "--notify",
        "all",
    )
    endpoint.mood = "failing"
    with watching(*options) as watch:
        append(log, *lines(0, 1))
        eventually(lambda: "webhook_behind" in watch.warnings())
        assert fetch(watch.url + "readyz")[0] == 200
        endpoint.mood = "hanging"
        append(log, *lines(0))
        served = json.dumps(watch.until(rows=1200)) + fetch(watch.url + "api/event-log")[1]
    append(log, *lines(1))
    endpoint.mood = "fine"
    with watching(*options) as watch:
        watch.until(rows=1600)
        logged = json.loads(fetch(watch.url + "api/event-log")[1])
        eventually(lambda: len(endpoint.taken) >= len(logged))
        said = watch.stop()[1]
    assert [x["id"] for x in endpoint.taken] == list(range(1, len(endpoint.taken) + 1))
    assert [x["kind"] for x in endpoint.taken if "rule" in x] == ["firing", "cleared"] * 2
    assert all(body == endpoint.taken[body["id"] - 1] for body in endpoint.tried)
    assert "has cleared" in said
    assert "T0K3N" not in served + said + state.read_bytes().decode("latin-1")


def test_once_tells_the_webhook_in_plain_text_and_writes_the_report(endpoint, tmp_path):
    name = "<!channel> @all [x](y) *b*"
    true, pred = phases(1, 0)
    log = write_csv(tmp_path / "log.csv", ["y", name], zip(true, pred, strict=True))
    options = (
        "--alert",
        f"js:{name} > 0.1",
        "--webhook",
        endpoint.url,
        "--window",
        500,
        "--once",
        "--notify",
        "all",
    )
    process = start(
        "watch", log, "--true", "y", "--pred", name, *options, "--report", tmp_path / "r.html"
    )
    said = process.communicate(timeout=60)[1]
    assert process.returncode == 0, said
    assert {body["kind"] for body in endpoint.taken} == {"alarm", "firing", "opened"}
    assert len(endpoint.taken) == len(re.findall(r"(?m)^\w+ at row ", said))
    assert not any(
        markup in x["text"] for x in endpoint.taken for markup in ("<", "@all", "](", "*")
    )
    assert name not in (tmp_path / "r.html").read_text()


def test_an_overflow_is_a_warning(endpoint, monkeypatch):
    monkeypatch.setattr(events, "MOST_KEPT", 5)
    monitor = Monitor(window=ii.Sliding(40), alerts=["nmi < 0.5"])
    monitor.update_many(*phases(*[0, 1] * 4, rows=100))
    hook = webhook.Webhook(webhook.checked_url(endpoint.url), ["cleared"], monitor._stream, 0)
    hook.released = monitor.events()[-1]["id"]
    assert hook.wait(threading.Event()) == 0
    hook.close()
    assert "were dropped" in monitor.events()[-1]["text"]
    assert endpoint.taken[-1]["id"] == hook.released


def test_mistakes_are_refused_before_the_run(log, tmp_path):
    watch = "watch", log, *COLUMNS
    assert "folder" in refusal(*watch, "--report", tmp_path / "nowhere" / "r.html")
    assert "choose from" in refusal(*watch, "--alert", "nmy < 1")
    assert "ends" in refusal(*watch, "--once", "--follow")
    assert "T0K3N" not in refusal(*watch, "--webhook", f"htp://127.0.0.1{SECRET}")


def test_a_table_shows_itself_in_a_notebook():
    table = ii.Contingency(ii.Fading(5))
    assert "total 0" in table._repr_html_()
    table.update_many(['<img src="x">', "b"], [0, 1])
    assert "nmi <b>1.0000" in table._repr_html_()
    assert "&lt;img" in table._repr_html_()
    assert "<img" not in table._repr_html_()


def test_warnings_come_at_their_rows_however_the_rows_are_cut():
    (true, pred), rows, found = agreeing(6000, 3), np.arange(6000), []
    true = np.where((rows // 1000 == 1) | ((rows > 2500) & (rows < 5500)), None, true)
    for size in (6000, 777, 10):
        monitor = Monitor(drift=["price"])
        for part in (slice(first, first + size) for first in range(0, 6000, size)):
            monitor.update_many(true[part], pred[part], t=rows[part], id=rows[part])
        found.append([(x["warning"]["kind"], x["row"]) for x in monitor.events()])
    expected = [("column_absent", 3), ("labels_stopped", 1050), ("labels_stopped", 4503)]
    assert found == [expected] * 3


def test_old_scores_fire_no_rule_and_a_firing_one_says_since_when():
    monitor, (true, pred) = Monitor(alerts=["nmi < 0.5 for 1000"]), phases(0, rows=100)
    monitor.update_many(true, pred)
    monitor.update_many(None, [0] * 5000, id=range(5000))
    assert (kinds(monitor), monitor.snapshot()["rules"][0]["fired"]) == ([], None)
    monitor.update_many(*phases(0, 0))
    assert kinds(monitor) == ["firing"]
    assert monitor.snapshot()["rules"][0]["fired"]["row"] == pytest.approx(
        5100 + 1000 - 100, abs=30
    )


def once(tmp_path, endpoint, *options, **environment):
    """A rule fires, clears and fires again."""
    log = write_csv(tmp_path / "log.csv", "yc", zip(*phases(0, 1, 0, rows=100), strict=True))
    options = *options, "--window", 40, "--alert", "nmi < 0.5", "--webhook", endpoint.url, "--once"
    process = start("watch", log, *COLUMNS, *options, env=os.environ | environment)
    return process.communicate(timeout=60)[1], process.returncode


@pytest.mark.slow
def test_the_webhook_gets_one_message_a_second_and_its_pause(endpoint, tmp_path):
    endpoint.answers = [(429, {"Retry-After": "3"})]
    assert once(tmp_path, endpoint, NO_PROXY="fd00::/8", SSL_CERT_FILE="none")[1] == 0
    assert [x["kind"] for x in endpoint.taken] == ["firing", "cleared", "firing"]
    assert (np.diff(endpoint.moments) >= [3, 1, 1]).all()
    assert re.match(r"log.csv, \d{4}-\d\d-\d\d \d\d:\d\d UTC: The rule", endpoint.taken[0]["text"])


def test_a_refused_event_is_passed_over_and_fails_the_run(endpoint, tmp_path):
    endpoint.answers = [(400, {})]
    said, code = once(tmp_path, endpoint, "--notify", "firing")
    assert ([x["id"] for x in endpoint.taken], code) == ([3], 1)
    assert "refused event 1 (status 400)" in said


@pytest.mark.parametrize("has_state", [False, True])
def test_a_refused_address_keeps_its_events(endpoint, tmp_path, state, monkeypatch, has_state):
    monkeypatch.setattr(webhook, "_PATIENCE", 0.5)
    endpoint.answers = [(404, {})] * 9
    log = write_csv(tmp_path / "log.csv", "yc", zip(*phases(0, rows=100), strict=True))
    flags = "watch", log, *COLUMNS, "--alert", "nmi < 0.5", "--webhook", endpoint.url, "--once"
    flags += ("--state", state) * has_state
    assert run(*flags).exit_code == (not has_state)
    endpoint.answers = []
    assert (run(*flags).exit_code, len(endpoint.taken)) == (0, 1)


def test_an_unusable_proxy_and_an_untrusted_certificate_are_named(endpoint, monkeypatch):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    endpoint.socket = context.wrap_socket(endpoint.socket, server_side=True)
    monkeypatch.setattr(webhook, "_BEHIND_AFTER", 0)
    monkeypatch.setattr(webhook, "_LOOPBACK", ())
    for proxy, words in (("", "certificate"), ("nonsense://127.0.0.1:1", "proxy")):
        for name in ("https_proxy", "all_proxy", "no_proxy"):
            monkeypatch.setenv(name, proxy * (name == "https_proxy"))
        (monitor := Monitor(alerts=["nmi < 0.5"])).update_many(*phases(0, rows=100))
        url = webhook.checked_url(endpoint.url.replace("http", "https"))
        (hook := webhook.Webhook(url, ["firing"], monitor._stream, 0)).released = 1
        (warning,) = eventually(lambda monitor=monitor: monitor.snapshot()["warnings"])
        hook.close()
        assert words in warning["text"]
