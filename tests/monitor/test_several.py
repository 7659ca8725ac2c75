"""`serve`, with real processes."""

import base64
import http.client
import json
import os
import resource
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.helpers.running import refusal, run, strict
from tests.helpers.watching import (
    LOG,
    SHOP,
    eventually,
    fetch,
    json_lines,
    scores_of,
    serving,
    shop,
)

TOKEN = "s3cr3t é"


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "monitors.toml").write_text(SHOP)
    return path


def post(server, body, key=None, kind="application/x-ndjson"):
    headers = {"Content-Type": kind} | ({"Idempotency-Key": key} if key else {})
    status, text = fetch(server.url + "streams/shop/api/rows", data=body.encode(), headers=headers)
    return status, json.loads(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SHOP + "windw = 100", ["'shop'", "'windw'", "'window'"]),
        (SHOP + 'window = "5min"', ["'shop'", "with time"]),
        (SHOP + 'window = "soon"', ["'shop'", "'window'"]),
        (SHOP + 'alert = ["nmi < 60"]', ["'shop'", "never"]),
        (SHOP + 'webhook = "${NO_SUCH_THING}"', ["NO_SUCH_THING"]),
        (SHOP + 'webhook = "secret"', ["must be a URL"]),
        (SHOP + LOG + 'state = "./shop.state"', ["'shop'", "'log'"]),
        (SHOP.replace('state = "shop.state"', ""), ["needs a state"]),
        (SHOP.replace("streams", "stream"), ["'streams'"]),
        (SHOP.replace("shop]", '"a/b"]'), ["letters"]),
        (SHOP + "follow = 1", ["true or false"]),
        ("x ==", ["line 1"]),
    ],
)
def test_a_mistake_is_named_before_anything_starts(config, text, words):
    config.write_text(text)
    message = refusal("serve", config, "--check")
    assert all(each in message for each in words), message
    assert "secret" not in message


def test_check_only_checks(config):
    assert "1 stream" in run("serve", config, "--check").stdout
    assert list(config.parent.iterdir()) == [config]
    assert "INCREMENTAL_INFO_TOKEN" in refusal("serve", config, "--check", "--host", "0.0.0.0")


def test_the_answers_to_posts(config):
    with serving(config) as server:
        assert post(server, '[{"y": 1,\n"c": 1}, {"y": 2, "c": 1.0}]', kind="application/json") == (
            200,
            {"accepted": 2, "skipped": 0},
        )
        status, answer = post(server, '{"y": 1, "c": 1}\nnot JSON\n{"y": 1}')
        assert (status, answer["accepted"], answer["skipped"]) == (200, 1, 2)
        assert [each[:6] for each in answer["problems"]] == ["row 2:", "row 3:"]
        assert post(server, "[1,", kind="application/json")[0] == 400
        assert post(server, "{}", kind="text/plain")[0] == 415
        connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=10)
        headers = {"Content-Type": "application/json", "Content-Length": str(11 << 20)}
        connection.request("POST", "/streams/shop/api/rows", headers=headers)
        assert connection.getresponse().status == 413
        snapshot = shop(server, 3)
        assert (snapshot["rows"], snapshot["skipped"], snapshot["clusters"]) == (3, 2, 2)


@pytest.mark.slow
def test_rows_count_exactly_once_across_kills_with_several_senders(config):
    lines = json_lines(60_000)
    waiting = {f"batch {at}": "".join(lines[at : at + 200]) for at in range(0, 60_000, 200)}
    first = dict([next(iter(waiting.items()))])

    def send(server, key):
        try:
            if post(server, waiting[key], key)[0] == 200:
                del waiting[key]
        except (OSError, http.client.HTTPException):
            pass

    for left in (250, 120, 0):
        with serving(config) as server, ThreadPoolExecutor(4) as senders:
            for key in list(waiting):
                senders.submit(send, server, key)
            eventually(lambda left=left: len(waiting) <= left)
            server.process.kill()
    with serving(config) as server:
        assert [post(server, y, x) for x, y in first.items()] == [
            (200, {"accepted": 200, "skipped": 0})
        ]
        snapshot = shop(server, 60_000)
        assert (snapshot["rows"], snapshot["scores"]) == (60_000, scores_of(lines))
        server.stop()
    assert sum(each.stat().st_size for each in config.parent.glob("*.inbox*")) < 500_000


def test_a_full_disk_is_a_503_and_loses_nothing(config):
    lines, taken = json_lines(20_000), 0
    with serving(config) as server:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (100_000, -1))
        while (status := post(server, "".join(lines[taken : taken + 500]))[0]) == 200:
            taken += 500
        assert (status, taken > 0) == (503, True)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (-1, -1))
        assert post(server, "".join(lines[taken:]))[0] == 200
    with serving(config) as server:
        assert shop(server, 20_000)["scores"] == scores_of(lines)


def test_a_stream_that_fails_harms_no_other_and_comes_first(config, page):
    config.write_text(SHOP + LOG + LOG.replace("log]", "old]") + 'state = "old.state"')
    (config.parent / "old.state").write_text("damaged")
    with serving(config) as server:
        post(server, "".join(json_lines(3000)))
        shop(server, 3000)
        listed = strict(fetch(server.url + "api/streams")[1])
        assert [(x["name"], x["verdict"]["state"]) for x in listed] == [
            ("log", "attention"),
            ("old", "attention"),
            ("shop", "ok"),
        ]
        assert "log.jsonl: No such file" in listed[0]["verdict"]["text"]
        assert fetch(server.url + "readyz")[0] == 200
        assert fetch(server.url + "metrics")[1].count('incremental_info_state{state="ok"') == 3
        page.set_viewport_size({"width": 360, "height": 700})
        page.goto(server.url)
        expect(page.locator(".stream h2 a")).to_have_text(["log", "old", "shop"])
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_role("link", name="shop").click()
        expect(page.locator("#verdict")).to_contain_text("All is well")


def test_the_token_keeps_others_out_and_lets_browsers_in(config, page):
    basic = base64.b64encode(f"anyone:{TOKEN}".encode()).decode()
    with serving(config, env=os.environ | {"INCREMENTAL_INFO_TOKEN": TOKEN}) as server:
        for route in ("", "metrics", "api/streams", "static/page.js", "streams/shop/api/snapshot"):
            for given, status in (
                ("", 401),
                ("Bearer s3", 401),
                ("Basic !é", 401),
                (f"Basic {basic}", 200),
            ):
                assert fetch(server.url + route, headers={"Authorization": given})[0] == status
        assert [fetch(server.url + x)[0] for x in ("healthz", "readyz")] == [200, 200]
        assert post_without_token(server) == 401
        page.goto(server.url.replace("//", f"//me:{TOKEN}@") + "streams/shop/")
        expect(page.locator("#verdict")).to_contain_text("Too little")
        assert "s3cr3t" not in "".join(server.stop())


def post_without_token(server):
    headers = {"Content-Type": "application/json"}
    return fetch(server.url + "streams/shop/api/rows", data=b"[]", headers=headers)[0]


def test_prometheus_scrapes_with_the_token(config, need, tmp_path):
    with serving(config, env=os.environ | {"INCREMENTAL_INFO_TOKEN": "abc"}) as server:
        job = {"job_name": "ii", "scrape_interval": "1s", "authorization": {"credentials": "abc"}}
        job["static_configs"] = [{"targets": [urlsplit(server.url).netloc]}]
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = [
            need("prometheus"),
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
        ]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
            try:
                line = next(each for each in process.stderr if "Listening on" in each)
                threading.Thread(target=process.stderr.read, daemon=True).start()
                query = f"http://{line.split('address=')[1].split()[0]}/api/v1/query?query=incremental_info_state"
                assert eventually(lambda: fetch(query)[1], lambda text: '"stream":"shop"' in text)
            finally:
                process.kill()


@pytest.mark.parametrize(
    ("text", "words"), [(None, "No such file"), ("a,b\n1,2\n", "no column 'y'")]
)
def test_a_stream_that_cannot_start_fails_the_check_and_tells_the_webhook(
    config, endpoint, text, words
):
    if text:
        (config.parent / "log.jsonl").write_text(text)
    config.write_text(SHOP + LOG + f'webhook = "{endpoint.url}"')
    assert all(each in refusal("serve", config, "--check") for each in ("'log'", words))
    with serving(config):
        assert words in eventually(lambda: endpoint.taken)[0]["text"]


@pytest.mark.slow
def test_batches_that_an_older_state_lacks_are_missed_aloud_and_can_be_sent_again(config):
    state, body = config.parent / "shop.state", "".join(json_lines(100))
    for number in (1, 2):
        older = state.read_bytes() if state.exists() else b""
        with serving(config) as server:
            post(server, body, f"batch {number}")
            shop(server, 100 * number)
            server.stop()
    state.write_bytes(older)
    with serving(config) as server:
        assert [post(server, body, f"batch {number}")[0] for number in (1, 2)] == [200, 200]
        snapshot = shop(server, 200)
        assert (snapshot["rows"], snapshot["warnings"][0]["kind"]) == (200, "rows_lost")
