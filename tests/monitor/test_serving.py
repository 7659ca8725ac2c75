import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.openmetrics import exposition as openmetrics
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from incremental_info.monitor import Collector, Monitor
from tests.helpers.markup import MARKUP, changed_monitor
from tests.helpers.watching import eventually, fetch

RULES = Path(__file__).parents[2] / "examples" / "alerts.yml"


def test_other_sites_are_kept_out():
    monitor = changed_monitor()
    with monitor.serve(port=0, allowed_hosts=["dash.example"]) as server:
        hosts = ["evil.example", "127.0.0.1.evil.example", "localhost:1", "DASH.example", "[::1]:2"]
        codes = [fetch(server.url, headers={"Host": host})[0] for host in hosts]
        assert codes == [400, 400, 200, 200, 200]
        reset, own = server.url + "api/reference/reset", {"X-Requested-With": "incremental-info"}
        assert fetch(reset)[0] == fetch(reset, method="OPTIONS")[0] == 405
        assert fetch(reset, method="POST")[0] == 403
        assert fetch(reset, method="POST", headers=own | {"Sec-Fetch-Site": "cross-site"})[0] == 403
        assert monitor.snapshot()["drift"][MARKUP]["has_reference"]
        assert fetch(reset, method="POST", headers=own)[0] == 204
        assert not monitor.snapshot()["drift"][MARKUP]["has_reference"]


def test_promtool_accepts_the_metrics_and_the_rules(need):
    promtool = need("promtool")
    with changed_monitor().serve(port=0) as server:
        text = fetch(server.url + "metrics")[1]
    for check in (["metrics"], ["rules", RULES]):
        result = subprocess.run(
            [promtool, "check", *check], input=text, text=True, capture_output=True
        )
        assert result.returncode == 0, result.stderr
    used = set(re.findall(r"incremental_info_\w+", RULES.read_text()))
    assert [name for name in used if f"\n{name}{{" not in text] == []


def test_several_monitors_in_one_registry(need):
    monitors, registry = [changed_monitor(), Monitor(name="other")], CollectorRegistry()
    registry.register(Collector(monitors))
    text = generate_latest(registry).decode()
    subprocess.run([need("promtool"), "check", "metrics"], input=text, text=True, check=True)
    families = text_string_to_metric_families(openmetrics.generate_latest(registry).decode())
    (rows,) = [family for family in families if family.name == "incremental_info_rows"]
    assert [sample.value for sample in rows.samples] == [2500, 0]
    with pytest.raises(ValueError, match="name="):
        Collector([Monitor(), Monitor()])


def test_a_refused_host_is_logged_once_with_the_remedy(caplog):
    with Monitor().serve(port=0) as server:
        for _ in range(2):
            fetch(server.url + "metrics", headers={"Host": "monitor.example:8765"})
    (message,) = caplog.messages
    assert "'monitor.example'" in message
    assert "--allow-host" in message


def test_prometheus_scrapes_it(need, tmp_path):
    program, monitor = need("prometheus"), changed_monitor()
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"

    def query():
        try:
            status, text = fetch(f"http://{address}/api/v1/query?query=incremental_info_nmi")
        except OSError:
            return None
        return status == 200 and json.loads(text)["data"]["result"]

    with monitor.serve(port=0) as server:
        job = {"job_name": "monitor", "static_configs": [{"targets": [server.url.split("/")[2]]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        (tmp_path / "prometheus.yml").write_text(json.dumps(config))
        flags = [f"--web.listen-address={address}", "--config.file=prometheus.yml"]
        command = [program, *flags, "--storage.tsdb.path=data"]
        with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
            try:
                (series,) = eventually(query)
            finally:
                process.kill()
    assert float(series["value"][1]) == monitor.snapshot()["scores"]["nmi"]
    assert series["metric"]["stream"].startswith("<script>")
