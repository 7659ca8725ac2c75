"""A day of a large and troubled stream, for the dashboard's tests and its benchmark."""

from datetime import timedelta

import numpy as np

import incremental_info as ii
from incremental_info.monitor import Monitor

MIDNIGHT, HOUR = 1_704_067_200, 3600
SCATTERED = "products/home and garden/category 41"
MOVED = ["sensor_07_mean_temperature", "sensor_23_mean_temperature"]


def busy_rows(times, columns, seed=0):
    """60 classes in 200 clusters. One class is scattered, and from 14:20 two columns move."""
    random, count = np.random.default_rng(seed), len(times)
    shares = np.where(np.arange(60) == 41, 0.2, 1.0)
    true = random.choice(60, count, p=shares / shares.sum())
    own, noise = 3 * true + random.integers(3, size=count), random.integers(200, size=count)
    region = random.choice([f"region {n}" for n in range(12)], count)
    is_late, luck = times >= MIDNIGHT + 14 * HOUR + 1200, random.random(count)
    is_broken = (times >= MIDNIGHT + 4 * HOUR) & (times < MIDNIGHT + 6 * HOUR)
    is_lost = is_broken | (true == 41) | (luck < np.where(region == "region 5", 0.5, 0.05))
    features = {
        f"sensor_{n:02}_mean_temperature": random.normal(size=count) for n in range(columns)
    }
    for name in features.keys() & MOVED:
        features[name] += is_late
    features |= {"region": region, "candidate": np.where(luck < 0.03, noise, own)}
    classes = np.array([f"products/home and garden/category {n}" for n in range(60)])
    return {
        "y_true": classes[true],
        "y_pred": np.where(is_lost, noise, own),
        "t": times,
        "features": features,
    }


def busy_monitor(columns=40):
    """A row a second up to 18:00, but none from 10:00 to 12:00."""
    times = MIDNIGHT + np.r_[: 10 * HOUR, 12 * HOUR : 18 * HOUR]
    rows = busy_rows(times, columns)
    monitor = Monitor(
        name="catalogue",
        window=ii.Sliding(timedelta(hours=1)),
        drift=[name for name in rows["features"] if name.startswith("sensor")],
        by="region",
        challengers=["candidate"],
        alerts=["nmi < 0.6 for 10min", f"js:{MOVED[0]} > 0.05 for 10min"],
    )
    monitor.update_many(**rows)
    return monitor
