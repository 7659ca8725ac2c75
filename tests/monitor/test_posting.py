"""What real senders post to `serve`, and reloading it while they do."""

import gzip
import itertools
import json
import shutil
import signal
import socket
import subprocess
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pyarrow as pa
import pytest

from tests.helpers.running import refusal, run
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

ROWS = [{"y": n % 3, "c": n % 4} for n in range(100)]
ARRAY = json.dumps(ROWS).encode()
TIMED = SHOP + 'time = "t"\nwindow = "30d"\ntimezone = "America/New_York"\n'


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "monitors.toml").write_text(SHOP)
    return path


def post(server, body, key=None, encoding=None):
    headers = {"Content-Type": "application/json", "Idempotency-Key": key}
    headers = {x: y for x, y in (headers | {"Content-Encoding": encoding}).items() if y}
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    status, text = fetch(server.url + "streams/shop/api/rows", data=data, headers=headers)
    return status, json.loads(text)


def test_encodings_and_framings(config):
    with_nan = [row | {"unused": float("nan"), "text": "}{ ]["} for row in ROWS]
    bodies = [
        (gzip.compress(ARRAY[:50]) + gzip.compress(ARRAY[50:]), "gzip"),
        (zlib.compress(ARRAY), "deflate"),
        (pa.compress(ARRAY, "zstd", asbytes=True), "ZSTD"),
        ("".join(map(json.dumps, with_nan)).encode(), None),
        ("\r\n".join(json.dumps(row, indent=1) for row in ROWS).encode(), None),
        (with_nan, None),
    ]
    refused = [
        (ARRAY, "br", 415),
        (ARRAY, "gzip", 400),
        (gzip.compress(ARRAY)[:-20], "gzip", 400),
        (gzip.compress(ARRAY + b" " * (11 << 20)), "gzip", 413),
        (gzip.compress(ARRAY), None, 400),
        (b"", None, 400),
        ([{"other": 1}], None, 400),
    ]
    with serving(config) as server:
        for body, encoding, status in refused:
            assert post(server, body, "a key", encoding)[0] == status
        for body, encoding in bodies:
            assert post(server, body, None, encoding) == (200, {"accepted": 100, "skipped": 0})
        assert post(server, ROWS, "a key") == post(server, gzip.compress(ARRAY), "a key", "gzip")
        assert post(server, ROWS[:7], "a key")[0] == 422
        mixed = post(server, b'{"y": 1, "c": 1}{"y": 2, "c": 2}\n\xff oops\n{"y": 3, "c": 3}')[1]
        assert (mixed["accepted"], mixed["skipped"]) == (3, 1)
        assert shop(server, 703)["rows"] == 703


def test_the_answer_is_what_is_counted_also_across_a_kill(config):
    config.write_text(TIMED)
    odd = ["9999-12-31T23:59:59", "01/03/2024 10:00", "soon", None]
    first = [{"y": 1, "c": 1, "t": t} for t in ["2024-02-27T10:00:00"] * 30 + odd]
    with serving(config) as server:
        answer = post(server, first)[1]
        assert (answer["accepted"], answer["skipped"]) == (30, 4)
        assert "pass date_order dmy" in answer["problems"][1]
        assert post(server, [{"y": 1, "c": 1, "t": "28/02/2024 10:00"}] * 30)[1]["accepted"] == 30
    with serving(config) as server:
        assert post(server, [{"y": 1, "c": 1, "t": "01/03/2024 10:00"}] * 30)[1]["accepted"] == 30
        assert post(server, [{"y": 1, "c": 1, "t": "0001-01-01T00:00:00"}])[1]["accepted"] == 1
        snapshot = shop(server, 91)
        assert (snapshot["rows"], snapshot["skipped"], snapshot["late"]) == (91, 4, 1)


def test_vectors_and_texts_over_http(config):
    config.write_text(SHOP + 'features = ["e"]\ntext = "t"\n')
    rows = [x | {"e": [x["c"] + n / 7.1 for n in range(1, 41)], "t": f"w{x['c']}"} for x in ROWS]
    with serving(config) as server:
        assert post(server, rows)[1] == {"accepted": 100, "skipped": 0}
        answer = post(server, [rows[0] | {"e": [0.5] * 39}, *rows])[1]
        assert "has 39 numbers" in answer["problems"][0]
        assert shop(server, 200)["summaries"]["2"]["words"] == ["w2"]


def test_a_batch_whose_sender_has_hung_up_is_not_stored(config):
    with serving(config) as server:
        server.process.send_signal(signal.SIGSTOP)
        with pytest.raises(httpx.TimeoutException):
            httpx.post(
                f"{server.url}streams/shop/api/rows", json=ROWS, timeout=0.5, trust_env=False
            )
        server.process.send_signal(signal.SIGCONT)
        assert post(server, ROWS[:7])[0] == 200
        assert shop(server, 7)["rows"] == 7


@pytest.mark.slow
def test_a_stalled_upload_times_out(config):
    head = "POST /streams/shop/api/rows HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 99\r\n"
    with serving(config) as server:
        address = "127.0.0.1", urlsplit(server.url).port
        with socket.create_connection(address, timeout=30) as sender:
            sender.sendall(f"{head}Content-Type: application/json\r\n\r\n[".encode())
            assert sender.recv(100).startswith(b"HTTP/1.1 408")


@pytest.mark.slow
def test_syslog_ng_as_the_sender(config, need, tmp_path):
    (log := tmp_path / "model.log").write_text("".join(lines := json_lines(3000)))
    with serving(config) as server:
        (settings := tmp_path / "syslog-ng.conf").write_text(f"""@version: 3.38
            log {{
              source {{ file("{log}" flags(no-parse) log-iw-size(1000)); }};
              destination {{ http(url("{server.url}streams/shop/api/rows") body("$MESSAGE")
                  headers("Content-Type: application/x-ndjson")
                  batch-lines(100) batch-timeout(100)); }};
              flags(flow-control);
            }};""")
        own = [f"--{x}={tmp_path}/{x}" for x in ("persist-file", "pidfile", "control")]
        command = [
            need("syslog-ng", "/usr/sbin/syslog-ng"),
            "-F",
            "--no-caps",
            "-f",
            settings,
            *own,
        ]
        with subprocess.Popen(command, env={"no_proxy": "*"}) as sender:
            try:
                assert shop(server, 3000)["scores"] == scores_of(lines)
            finally:
                sender.terminate()


def reload(server):
    server.process.send_signal(signal.SIGHUP)
    return next(line for line in server.process.stderr if "eloaded" in line)


def stream_names(server):
    return sorted(each["name"] for each in json.loads(fetch(server.url + "api/streams")[1]))


def test_a_reload_loses_no_row_and_a_bad_file_changes_nothing(config):
    (config.parent / "log.jsonl").write_text("".join(json_lines(10)))
    is_done = threading.Event()

    def send():
        numbers = itertools.takewhile(lambda _: not is_done.is_set(), itertools.count())
        return [post(server, ROWS)[0] for _ in numbers]

    with serving(config) as server, ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        try:
            shop(server, 100)
            for bad in ("x ==", SHOP + "window = 100", LOG.replace("log.jsonl", "gone")):
                config.write_text(bad)
                assert reload(server).startswith("Nothing was reloaded")
            config.write_text(SHOP + 'alert = ["nmi > 0.9"]\n' + LOG)
            assert "2 started" in reload(server)
            eventually(lambda: stream_names(server) == ["log", "shop"])
            config.write_text(SHOP)
            assert "1 removed" in reload(server)
        finally:
            is_done.set()
        assert set(statuses := sending.result()) == {200}
        assert shop(server, 100 * len(statuses))["rows"] == 100 * len(statuses)
        assert stream_names(server) == ["shop"]


def test_a_second_serve_is_refused_and_tells_no_webhook(config, endpoint):
    config.write_text(SHOP + f'webhook = "{endpoint.url}"')
    with serving(config) as server:
        assert "cannot listen" in refusal("serve", config, "--port", urlsplit(server.url).port)
        assert "in use" in refusal("serve", config, "--port", 0)
        assert post(server, ROWS)[0] == 200
    assert endpoint.tried == []


@pytest.mark.slow
def test_event_ids_go_on_when_a_stream_fails_and_recovers(config, endpoint):
    config.write_text(SHOP + f'webhook = "{endpoint.url}"\nalert = ["nmi < 0.5"]\n')
    state = config.parent / "shop.state"
    with serving(config) as server:
        post(server, ROWS)
        eventually(lambda: endpoint.taken)
        server.stop()
    good = state.read_bytes()
    state.write_text("damaged")
    with serving(config) as server:
        eventually(lambda: len(endpoint.taken) == 2)
        state.write_bytes(good)
        reload(server)
        post(server, [{"y": n % 3, "c": n % 3} for n in range(900)])
        eventually(lambda: len(endpoint.taken) >= 3)
    assert [(x["id"], x["kind"]) for x in endpoint.taken[:3]] == [
        (1, "firing"),
        (2, "warning"),
        (3, "cleared"),
    ]


@pytest.mark.parametrize("is_an_older_copy", [False, True])
@pytest.mark.slow
def test_a_lost_inbox_is_a_warning(config, is_an_older_copy):
    inbox, copy = config.parent / "shop.state.inbox", config.parent / "copy"
    for number in (1, 2):
        with serving(config) as server:
            post(server, ROWS)
            shop(server, 100 * number)
            server.stop()
        if number == 1:
            shutil.copy(inbox, copy)
    copy.replace(inbox) if is_an_older_copy else inbox.unlink()
    with serving(config) as server:
        post(server, ROWS)
        assert "inbox" in shop(server, 300)["warnings"][0]["text"]


def test_a_blank_token_is_refused(config, monkeypatch):
    monkeypatch.setenv("INCREMENTAL_INFO_TOKEN", " ")
    assert "is blank" in refusal("serve", config, "--check")


@pytest.mark.parametrize(
    ("text", "more", "words"),
    [
        (None, "follow = true", "No such file"),
        ('{"y": 1, "cluster": 1}\n', "", "no column 'c'"),
        ('{"y": 1, "c": 1}\n', 'by = "site"', "no column 'site'"),
        ('{"y": 1, "c": 1}\n', 'webhook = "http://${HOME}/${NO_SUCH_THING}"', "NO_SUCH_THING"),
    ],
)
def test_check_finds_what_would_stop_a_stream(config, text, more, words):
    if text:
        (config.parent / "log.jsonl").write_text(text)
    config.write_text(LOG + more)
    assert words in refusal("serve", config, "--check")


def test_a_redirect_keeps_the_prefix_of_a_proxy(config):
    with serving(config) as server:
        answer = httpx.get(f"{server.url}streams/shop", trust_env=False)
    assert answer.headers["location"] == "shop/"


def test_events_wait_for_a_mattermost_hook_that_is_gone(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr("incremental_info._serving.webhook._PATIENCE", 2.5)
    endpoint.answers, endpoint.text = (
        [(400, {})],
        b'{"id": "web.incoming_webhook.invalid.app_error"}',
    )
    (path := tmp_path / "log.jsonl").write_text("".join(json_lines(100)))
    options = "--true", "y", "--pred", "c", "--alert", "nmi > 0.01", "--webhook", endpoint.url
    assert run("watch", path, *options, "--once").exit_code == 0
    assert [event["kind"] for event in endpoint.taken] == ["firing"]
