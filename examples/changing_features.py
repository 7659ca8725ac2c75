"""Half way through a stream, the features that matter change. A window follows; a total lags."""

import numpy as np

import incremental_info as ii
from incremental_info import feature_selection as fs

random = np.random.default_rng(0)
recent = fs.MutualInfoSelector(2, n_bins=6, window=ii.Sliding(1000))
cumulative = fs.MutualInfoSelector(2, n_bins=6)

print(" rows  deciding  last 1,000 rows  all rows")
for row in range(1, 8001):
    x = dict(zip("abcdefgh", random.normal(size=8), strict=True))
    deciding = "ab" if row <= 4000 else "gh"
    y = sum(x[name] for name in deciding) > 0
    recent.learn_one(x, y)
    cumulative.learn_one(x, y)
    if row % 1000 == 0:
        followed, lagging = ("".join(sorted(each.selected)) for each in (recent, cumulative))
        print(f"{row:5}  {deciding:8}  {followed:15}  {lagging}")
