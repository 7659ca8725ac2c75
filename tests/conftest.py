import importlib.util
import json
import random
import shutil
import signal
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import confluent_kafka
import pytest
from hypothesis import HealthCheck, settings

from tests.helpers.freshness import stale_modules
from tests.helpers.needs import skip_or_fail_in_ci

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")


def pytest_sessionstart():
    # A job in the background ignores Ctrl-C, and the processes that tests start would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if stale := stale_modules():
        pytest.exit(f"The compiled core is older than its source ({stale}): run `make build`.", 1)


def pytest_collection_modifyitems(items):
    """`make test` leaves out the slow tests, among them all that need another program."""
    for item in items:
        if "need" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def need():
    """A program or package that a user may lack, and that CI must have."""

    def find(*programs, package=None):
        path = next(filter(None, map(shutil.which, programs)), None)
        lacks_package = package and importlib.util.find_spec(package) is None
        if path and not lacks_package:
            return path
        skip_or_fail_in_ci(f"{package if path else programs[0]} is not installed")

    return find


@pytest.fixture
def kafka():
    """The address of a topic on librdkafka's mock cluster, and a way to send to it."""
    producer = confluent_kafka.Producer(
        {"test.mock.num.brokers": 3, "enable.metrics.push": False, "log_level": 0}
    )
    broker = next(iter(producer.list_topics(timeout=30).brokers.values()))

    draw = random.Random(0)

    def send(lines):
        for line in lines:
            producer.produce("predictions", line, partition=draw.randrange(4))
        producer.flush(30)

    return f"kafka://{broker.host}:{broker.port}/predictions", send


@pytest.fixture
def endpoint():
    """Its `mood` is "fine", "failing" or "hanging". `tried` has every body, `taken` some.

    It gives the statuses and headers in `answers` first, and notes the `moments` of all posts.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body, mood = (
                json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
                server.mood,
            )
            server.tried.append(body)
            while mood == "hanging" == server.mood:
                time.sleep(0.05)
            server.moments.append(time.monotonic())
            usual = 200 if mood == "fine" else 500, {}
            status, headers = server.answers.pop(0) if server.answers else usual
            server.taken += [body] * (status == 200)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(server.text)

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.mood, server.tried, server.taken = "fine", [], []
    server.answers, server.moments, server.text = [], [], b""
    server.url = f"http://127.0.0.1:{server.server_port}/hooks/T0K3N"
    server.handle_error = lambda *_: None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield server
    server.mood = "fine"
    server.shutdown()
    server.server_close()
