import json
import re
import time
import urllib.error
import urllib.request
from contextlib import contextmanager

import pytest

from incremental_info import batch
from tests.helpers.running import start, strict
from tests.helpers.streams import agreeing

COLUMNS = ["--true", "y", "--pred", "c"]
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, header=None, **request):
    """The status, and the body or else that header."""
    try:
        with _DIRECT.open(urllib.request.Request(url, **request), timeout=30) as response:
            return response.status, response.headers[header] if header else response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def eventually(read, wanted=bool, seconds=60):
    deadline = time.monotonic() + seconds
    while not wanted(value := read()):
        assert time.monotonic() < deadline, f"still {value}"
        time.sleep(0.03)
    return value


def json_lines(count, k=5, seed=0):
    pairs = zip(*(side.tolist() for side in agreeing(count, k, seed)), strict=True)
    return [
        json.dumps({"y": y, "c": c, "x": n * 37 % 101}) + "\n" for n, (y, c) in enumerate(pairs)
    ]


def scores_of(lines):
    rows = [json.loads(line) for line in lines]
    return pytest.approx(batch.scores([r["y"] for r in rows], [r["c"] for r in rows]), abs=1e-12)


def append(path, *lines):
    with path.open("a") as file:
        file.writelines(lines)


class Watch:
    def __init__(self, process):
        self.process = process
        self._said = said = []
        while not (address := re.search(r"http://\S+", line := process.stderr.readline())):
            said.append(line)
            assert line, said
        self.url = address[0]

    def snapshot(self):
        return strict(fetch(self.url + "api/snapshot")[1])

    def warnings(self):
        return {each["kind"]: each["text"] for each in self.snapshot()["warnings"]}

    def stop(self):
        """Gives what it printed, on standard output and on standard error."""
        self.process.terminate()
        output, errors = self.process.stdout.read(), self.process.stderr.read()
        self.process.wait(30)
        return output, "".join(self._said) + errors

    def until(self, **wanted):
        def matches(snapshot):
            return all(snapshot[key] == value for key, value in wanted.items())

        return eventually(self.snapshot, matches)


@contextmanager
def watching(*arguments, command="watch", **options):
    """Ends with kill -9, unless the process has ended by then."""
    with start(command, "--port", 0, *arguments, **options) as process:
        try:
            yield Watch(process)
        finally:
            process.kill()


SHOP = '[streams.shop]\nsource = "http"\ntrue = "y"\npred = "c"\nstate = "shop.state"\n'
LOG = '[streams.log]\nsource = "log.jsonl"\ntrue = "y"\npred = "c"\n'


def serving(config, **options):
    return watching(config, command="serve", **options)


def shop(server, rows):
    def read():
        return strict(fetch(server.url + "streams/shop/api/snapshot")[1])

    return eventually(read, lambda snapshot: snapshot["rows"] >= rows)
