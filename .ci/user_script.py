"""A user's program, which must type-check and run against an installed copy."""

import re
import subprocess
import sys
import urllib.request
from collections import Counter
from datetime import timedelta
from typing import assert_type

import incremental_info as ii
from incremental_info import batch, drift, feature_selection, metrics, stats

table = ii.Contingency(window=ii.Sliding(timedelta(minutes=5)))
table.update("cat", 0, t=0)
table.update_many(["cat", "dog"], [0, 1], t=[1, 2])
assert assert_type(table.score("nmi", average_method="min"), float) == 1
assert assert_type(batch.adjusted_mutual_info_score([0, 1, 1], [1, 0, 0]), float) == 1
assert assert_type(metrics.VBeta(beta=2, window=ii.Fading(10)).get(), float) == 1
assert assert_type(stats.Entropy(base=2).get(), float) == 0
assert assert_type(drift.Divergence(Counter("ab")).score("kl"), float) == 0
assert assert_type(drift.InfoDrift().update_many([1, 2]), list[int]) == []
assert assert_type(table.estimate("nmi"), ii.Estimate).score == 1
assert ii.compare([0, 1] * 50, {"model": [5, 6] * 50})[0]["score"] == 1
groups = ii.Grouped()
groups.update("fr", "cat", 0)
assert assert_type(groups["fr"], ii.Contingency).total == 1
selector = feature_selection.EntropySelector(2, method="medoids")
selector.learn_many([[0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 1]])
assert selector.selected == [0, 2]

command = [sys.executable, "-m", "incremental_info", "demo", "--dashboard", "--port", "0"]
with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as dashboard:
    try:
        assert dashboard.stderr
        (url,) = re.findall(r"http://\S+", dashboard.stderr.readline())
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for path in ("", "static/page.js", "static/vendor/uPlot.iife.min.js", "metrics"):
            assert direct.open(url + path, timeout=30).read()
    finally:
        dashboard.terminate()
print("The installed copy works.")
