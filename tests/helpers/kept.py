"""What the kept samples of saved state were fed. Add to it, but change nothing in it.

To keep the samples of a new format: python -m tests.helpers.kept tests/data/format_N
"""

import json
import pickle
import socket
import sys
import tempfile
from datetime import timedelta
from hashlib import sha256
from pathlib import Path

import numpy as np

import incremental_info as ii
from incremental_info import drift, feature_selection, metrics, stats
from incremental_info._sources.inbox import Inbox, StoredBatch
from incremental_info.monitor import Monitor
from incremental_info.sklearn import InformationSelector
from tests.helpers.running import readings as printed
from tests.helpers.running import write_csv
from tests.helpers.watching import eventually, fetch, watching

SAVED_AFTER, READ_AFTER = 620, 900


def price(n):
    """Zero in a third of the rows, and missing in a few."""
    return None if n % 17 == 0 else 0.0 if n % 3 == 0 else n * 37 % 101 / 4


def _pair(each, n):
    each.update(n % 3, n * n % 7, t=n)


def _single(each, n):
    each.update(n * n % 7, t=n)


def _keyed(each, n):
    each.update([None, "a", 1, (2, "b")][n % 11 % 4], n % 3, n * n % 7, t=n)


def _each_group(each):
    return {f"{key} {name}": x for key in each for name, x in each[key].scores().items()}


def _row(each, n):
    each.learn_one({"a": n % 3, "price": price(n), "code": n * n % 59}, n % 6, t=n)


def _described(each, n):
    each.update({"price": price(n), "site": "abc"[n % 7 % 3]}, n % 3, t=n)


def _halves(monitor, n):
    features = {"price": price(n), "member": n % 5 == 0, "site": "abc"[n % 7 % 3]}
    monitor.update(None, n * n % 7, 1 + n % 2, n, id=n, features=features)
    monitor.update((n - 4) % 3, None, t=n, id=n - 4)


def _leaping(monitor, n):
    """It is saved while its latest row, a leap of months, waits to be borne out."""
    monitor.update(n % 3, n % 4, t=n + 1e7 * (n >= SAVED_AFTER - 1), features={"price": price(n)})


def _get(each):
    return each.get()


def lasting_part(snapshot):
    """What every release must agree on; alarms depend on the detector of the day."""
    counters = "rows", "skipped", "total", "received", "late", "pending", "unmatched"
    return {
        **{key: snapshot[key] for key in counters},
        **snapshot["scores"],
        **{
            f"{column} {name}": value
            for column, each in snapshot["drift"].items()
            for name, value in (each["scores"] or {}).items()
        },
    }


def _segments_and_events(monitor):
    snapshot = monitor.snapshot()
    return {
        **{group["group"]: group["scores"]["nmi"] for group in snapshot["groups"]},
        **snapshot["challengers"]["member"]["agreement"],
        **{event["kind"]: event["row"] for event in monitor.events() if "rule" in event},
    }


def every_class():
    """An object of each public class, with how to feed it and how to read it."""
    window, bins = ii.Sliding(timedelta(seconds=400)), ii.Bins([0, 2, 5])
    plain_metrics = (
        "ACI AdjustedMutualInfo AdjustedRand Completeness FowlkesMallows Homogeneity MutualInfo "
        "NormalizedMutualInfo Purity Q0 Q2 Rand VBeta VariationOfInfo MatchedAccuracy ReducedNMI "
        "PairPrecision PairRecall PairF1 BCubedPrecision BCubedRecall BCubedF1 GroupingAccuracy"
    )

    def watched(monitor):
        return lasting_part(monitor.snapshot())

    columns = ["price", "member", "site"]
    return {
        "Bins": (bins, lambda *_: None, repr),
        "Sliding": (window, lambda *_: None, repr),
        "Fading": (ii.Fading(timedelta(minutes=2)), lambda *_: None, repr),
        "Contingency": (ii.Contingency(ii.Fading(50)), _pair, lambda each: each.scores()),
        "Estimate": (ii.Estimate(0.5, 0.4, 0.3, 0.6, True), lambda *_: None, repr),
        "Grouped": (ii.Grouped(window), _keyed, _each_group),
        "Grouped, fading": (ii.Grouped(ii.Fading(20)), _keyed, _each_group),
        "Counts": (ii.Counts(window), _single, lambda each: each.scores()),
        **{
            f"metrics.{name}": (getattr(metrics, name)(window=window), _pair, _get)
            for name in plain_metrics.split()
        },
        "metrics.Report": (metrics.Report(["ari", "nmi"], window=window), _pair, _get),
        "metrics.BlockMean": (metrics.BlockMean(metrics.Purity(), 9, window=window), _pair, _get),
        "metrics.LogLoss": (metrics.LogLoss(), lambda m, n: m.update(n % 2, 1 / (n + 2)), _get),
        "metrics.CrossEntropy": (
            metrics.CrossEntropy(window=ii.Fading(90)),
            lambda each, n: each.update(n % 2, {0: 1 / (n + 2), 1: 1 - 1 / (n + 2)}),
            _get,
        ),
        "stats.Entropy": (stats.Entropy(0.99), _single, _get),
        "stats.DifferentialEntropy": (stats.DifferentialEntropy(bins), _single, _get),
        "stats.JointEntropy": (stats.JointEntropy(window=window), _pair, _get),
        "stats.ConditionalEntropy": (stats.ConditionalEntropy(bins=(None, bins)), _pair, _get),
        "stats.MutualInfo": (stats.MutualInfo(base=2), _pair, _get),
        "stats.ConditionalMutualInfo": (
            stats.ConditionalMutualInfo(window=window),
            lambda each, n: each.update(n % 2, n % 4, n % 3, t=n),
            _get,
        ),
        "drift.Divergence": (
            drift.Divergence({0: 1, 1: 2, 2: 2, 4: 2}),
            _single,
            lambda each: each.scores(),
        ),
        "drift.InfoDrift": (
            drift.InfoDrift(mean_run_length=1e4, thin=2),
            lambda each, n: each.update(str(n // 700)),
            lambda each: each.last_change,
        ),
        "drift.AdaptiveDrift": (
            drift.AdaptiveDrift(),
            lambda each, n: each.update(n * n % 7 if n < 850 else "new"),
            lambda each: each.last_change_began,
        ),
        "feature_selection.MutualInfoSelector": (
            feature_selection.MutualInfoSelector(3, window=window, n_bins=4),
            _row,
            lambda each: each.scores,
        ),
        "feature_selection.EntropySelector": (
            feature_selection.EntropySelector(3, method="top", n_bins=4),
            _row,
            lambda each: each.scores,
        ),
        "monitor.Monitor": (Monitor(window=window, drift=columns), _halves, watched),
        "monitor.Monitor, with a reference": (
            Monitor(
                window=ii.Fading(200),
                drift=columns[:1],
                reference={"price": [price(n) for n in range(500)], "prediction": [0, 1, 2, 4]},
            ),
            _halves,
            watched,
        ),
        "monitor.Monitor, with groups, a challenger and a rule": (
            Monitor(
                window=window, by="site", challengers=["member"], alerts=["nmi < 0.5 for 11min"]
            ),
            _halves,
            _segments_and_events,
        ),
        "sklearn.InformationSelector": (
            InformationSelector(1, n_bins=4),
            lambda each, n: (
                each.partial_fit([[n % 3, n * n % 59 / 2]], [n % 6]) if n > 600 else None
            ),
            lambda each: each.scores_.tolist(),
        ),
        "ClusterProfiles": (ii.ClusterProfiles(window), _described, lambda each: each.by_feature()),
        "metrics.FeatureAMI": (metrics.FeatureAMI(window=window), _described, _get),
        "monitor.Monitor, with features and versions": (
            Monitor(window=window, features=columns, by="site", model_version="member"),
            _halves,
            lambda each: (
                each.snapshot()["scores"] | {"past": each.explain(0, 999)["scores"]["nmi"]}
            ),
        ),
        "monitor.Monitor, at a leap": (
            Monitor(window=window, drift=columns[:1]),
            _leaping,
            watched,
        ),
        "monitor.Monitor, in its first window": (
            Monitor(window=ii.Sliding(700), drift=columns[1:]),
            _halves,
            watched,
        ),
    }


def joined_log(folder, rows):
    """Writes a log of halves and its reference, and gives the arguments that watch them."""
    header = "id", "t", "y", "c", "w", "price"

    def prediction(n):
        return n, n, "", n * n % 7, 1 + n % 2, "" if price(n) is None else price(n)

    def label(n):
        return n - 4, n, (n - 4) % 3, "", "", ""

    lines = [half(n) for n in range(rows) for half in (prediction, label)]
    log = write_csv(folder / "joined.csv", header, [("bad",), *lines])
    reference = write_csv(folder / "before.csv", header, map(prediction, range(2000, 2500)))
    options = "--true y --pred c --id id --time t --weight w --drift price --window 5min --follow"
    return log, *options.split(), "--reference", reference, "--state", folder / "joined.state"


def watch_joined_log(folder, rows):
    with watching(*joined_log(folder, rows)) as watch:
        snapshot = watch.until(received=2 * rows)
        watch.process.terminate()
        watch.process.wait(30)
    return lasting_part(snapshot)


def troubled_log(folder, rows):
    """A log of halves with groups and a challenger, whose champion breaks at row 300."""

    def prediction(n):
        return n, n, "", n % 3 if n < 300 else n * n % 7, n % 3 * (n % 5 > 0), "ab"[n % 2]

    def label(n):
        return n - 4, n, (n - 4) % 3, "", "", ""

    lines = [half(n) for n in range(rows) for half in (prediction, label)]
    log = write_csv(folder / "troubled.csv", ["id", "t", "y", "c", "new", "site"], lines)
    options = "--true y --pred c --pred new --by site --id id --time t --window 2min --follow"
    state = folder / "troubled.state"
    return log, *options.split(), "--alert", "nmi < 0.5 for 1min", "--state", state


def watch_troubled_log(folder, rows, webhook, is_done=lambda: True):
    with watching(*troubled_log(folder, rows), "--webhook", webhook) as watch:
        snapshot = watch.until(received=2 * rows)
        events = json.loads(fetch(watch.url + "api/event-log")[1])
        eventually(is_done)
        watch.stop()
    return {
        **lasting_part(snapshot),
        **{group["group"]: group["scores"]["nmi"] for group in snapshot["groups"]},
        "new": snapshot["challengers"]["new"]["scores"]["nmi"],
        "fired": snapshot["rules"][0]["fired"]["row"],
        "firings": sum(event["kind"] == "firing" for event in events),
    }


def changing_rows(monitor, start, stop):
    """A column moves at row 4,000. Two classes merge at 6,000, just before it is saved."""
    n = np.arange(start, stop)
    draws = np.random.RandomState(0).random_sample((3, 9000))[:, start:stop]
    true = (6 * draws[0]).astype(int)
    features = {"x": draws[1] + (n >= 4000) / 2, "z": draws[2]}
    monitor.update_many(true, np.where((n >= 6000) & (true == 3), 1, true), t=n, features=features)
    return [[x["column"], x["row"], x.get("merged") or []] for x in monitor.snapshot()["alarms"]]


def incident_monitor():
    window = ii.Sliding(timedelta(seconds=500))
    return Monitor(window=window, by="site", features=["x"], model_version="version", drift=["z"])


def incident_rows(monitor, start, stop):
    """Site c never works, z moves at row 9,000, and v3 is bad from row 12,000 to 15,000."""
    n = np.arange(start, stop)
    draws = np.random.RandomState(0).random_sample((6, 24_000))[:, start:stop]
    true, wrong = (6 * draws[:2]).astype(int)
    versions = np.searchsorted([6000, 12_000, 15_000], n, "right") + 1
    sites = np.array([*"aaaaabbbbc"])[(10 * draws[2]).astype(int)]
    is_wrong = (draws[3] < np.where(versions == 3, 0.45, 0.05)) | (sites == "c")
    features = {
        "site": sites,
        "version": np.char.add("v", versions.astype(str)),
        "x": true + draws[4],
        "z": draws[5] + (n >= 9000) / 2,
    }
    pred = (np.where(is_wrong, wrong, true) + versions) % 6
    monitor.update_many(true, pred, t=n, features=features)
    past = [monitor.explain(*ends) for ends in ((0, 6000), (6000, 12_000))]
    return {
        "concerns": sorted({each["kind"] for each in monitor.snapshot()["verdict"]["concerns"]}),
        "versions": [each["version"]["name"] for each in monitor.events() if "version" in each],
        "past": [[each["total"], round(each["scores"]["nmi"], 9)] for each in past],
    }


def posted_lines(batch):
    return "".join(json.dumps({"y": n % 3, "c": n * batch % 7}) + "\n" for n in range(100)).encode()


def serve_inbox(folder, batches, rows):
    """Posts those batches, each under its key, and reads the stream once it has so many rows."""
    config = folder / "monitors.toml"
    config.write_text(
        '[streams.a]\nsource = "http"\ntrue = "y"\npred = "c"\nstate = "posted.state"'
    )
    with watching(config, command="serve") as server:
        server.url += "streams/a/"
        for batch in batches:
            headers = {"Content-Type": "application/x-ndjson", "Idempotency-Key": f"batch {batch}"}
            fetch(server.url + "api/rows", data=posted_lines(batch), headers=headers)
        snapshot = server.until(rows=rows)
        server.stop()
    return lasting_part(snapshot)


def keep_incident_and_inbox(target):
    """The inbox holds a batch that was promised and not yet counted."""
    incident_rows(monitor := incident_monitor(), 0, 13_500)
    (target / "incident.state").write_bytes(monitor.to_bytes())
    readings = {
        "incident": [incident_rows(monitor, *x) for x in ((13_500, 15_000), (15_000, 24_000))]
    }
    with tempfile.TemporaryDirectory() as name:
        serve_inbox(folder := Path(name), [1, 2], 200)
        inbox = Inbox(folder / "posted.state.inbox")
        digest, answer = sha256(posted_lines(3)).digest(), {"accepted": 100, "skipped": 0}
        inbox.add(StoredBatch(posted_lines(3), None), "batch 3", digest, json.dumps(answer))
        inbox.close()
        for each in folder.glob("posted.state*"):
            if each.suffix != ".lock":
                (target / each.name).write_bytes(each.read_bytes())
        return readings | {"inbox": serve_inbox(folder, [2, 3, 4], 400)}


def keep_bytes(target, saved):
    """Each kind that `to_bytes` or a command writes."""
    for name, each in saved.items():
        if hasattr(each, "to_bytes") and "," not in name:
            (target / f"{name}.state").write_bytes(each.to_bytes())
    monitor = Monitor(window=ii.Sliding(500), drift=["x"], relations=[("x", "z")])
    changing_rows(monitor, 0, 6150)
    (target / "awaiting_verdict.state").write_bytes(monitor.to_bytes())
    readings = {"awaiting_verdict": changing_rows(monitor, 6150, 9000)}
    with tempfile.TemporaryDirectory() as name, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        folder, webhook = Path(name), f"http://127.0.0.1:{deaf.getsockname()[1]}/"
        watch_troubled_log(folder, SAVED_AFTER, webhook)
        (target / "troubled.state").write_bytes((folder / "troubled.state").read_bytes())
        readings["troubled"] = watch_troubled_log(folder, READ_AFTER, webhook)
        models = [
            "--true",
            "new",
            "--pred",
            "c",
            "--pred",
            "t",
            "--by",
            "site",
            "--measures",
            "nmi",
        ]
        printed("score", folder / "troubled.csv", *models, "--save", target / "models.state")
        readings["models"] = printed("merge", target / "models.state", "--measures", "nmi")
    return readings


def keep(target):
    """Saves each object part way, and what this release reads from it at the end."""
    saved, readings = {}, {}
    for name, (each, feed, read) in every_class().items():
        for n in range(READ_AFTER):
            if n == SAVED_AFTER:
                saved[name] = pickle.loads(pickle.dumps(each))
            feed(each, n)
        readings[name] = read(each)
    (target / "every_class.pickle").write_bytes(pickle.dumps(saved, protocol=4))
    with tempfile.TemporaryDirectory() as folder:
        watch_joined_log(Path(folder), SAVED_AFTER)
        (target / "joined.state").write_bytes(Path(folder, "joined.state").read_bytes())
        readings["watch"] = watch_joined_log(Path(folder), READ_AFTER)
    readings |= keep_bytes(target, saved) | keep_incident_and_inbox(target)
    (target / "readings.json").write_text(json.dumps(readings, indent=1) + "\n")


if __name__ == "__main__":
    keep(Path(sys.argv[1]))
