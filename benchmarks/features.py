"""`feature_ami`: its speed, and how well it ranks clusterings without their labels."""

import warnings
from functools import partial

import numpy as np
import river.metrics
from scipy.stats import spearmanr
from sklearn import cluster, datasets, metrics, mixture
from sklearn.preprocessing import scale

import incremental_info as ii
from benchmarks.harness import at_most, best_times, duration, row, table
from incremental_info import batch
from incremental_info.metrics import FeatureAMI
from tests.helpers import stories

TABLES = {
    "Digits": partial(stories.table, "digits"),
    "Image segments": partial(stories.table, "segments"),
    "Tumours": partial(stories.table, "tumours"),
    "Wine": partial(datasets.load_wine, return_X_y=True),
    "Iris": partial(datasets.load_iris, return_X_y=True),
    "Two rings": partial(datasets.make_circles, 1000, noise=0.05, factor=0.5, random_state=0),
}
# Higher is better for each.
INDICES = {
    "feature_ami": batch.feature_ami_score,
    "Silhouette": metrics.silhouette_score,
    "Calinski-Harabasz": metrics.calinski_harabasz_score,
    "Davies-Bouldin": lambda *given: -metrics.davies_bouldin_score(*given),
}


def blobs(rows):
    return datasets.make_blobs(rows, 16, centers=10, random_state=0, return_centers=True)


def compared(name, work, count, beside, floor, target):
    ours, theirs = (each / count for each in best_times(work, floor, seconds=2))
    row(name, duration(ours), f"{beside} {duration(theirs)}", at_most(ours / theirs, target))


def one_by_one():
    features, clusters, centres = blobs(5000)
    rows = [
        (dict(enumerate(x)), y) for x, y in zip(features.tolist(), clusters.tolist(), strict=True)
    ]
    centres = {number: dict(enumerate(each)) for number, each in enumerate(centres.tolist())}

    def feed(metric, *, reads):
        for x, y in rows:
            metric.update(x, y, centres)
            if reads:
                metric.get()

    ours, theirs = FeatureAMI(window=ii.Sliding(1000)), river.metrics.Silhouette()
    for name, reads, target in (("update", False, 0.4), ("update and get", True, 2)):
        work, peer = partial(feed, ours, reads=reads), partial(feed, theirs, reads=True)
        compared(f"FeatureAMI, {name}", work, len(rows), "Silhouette, both,", peer, target)

    def filling():
        feed(FeatureAMI(window=ii.Sliding(5000)), reads=True)

    compared("The same while a window of 5,000 fills", filling, len(rows), "Silhouette", peer, 4)


def targets():
    table("Without labels: 16 features, k = 10", "Work", "A row", "Beside", "Ratio")
    one_by_one()
    features, clusters, _ = blobs(10**6)
    (profiles := ii.ClusterProfiles()).update_many(features[:1000], clusters[:1000])
    for rows in (10**5, 10**6):
        some = features[:rows], clusters[:rows]
        name, work = (
            f"ClusterProfiles.update_many, {rows:,} rows",
            partial(profiles.update_many, *some),
        )
        compared(name, work, rows, "A bare read", some[0].sum, 25)
    some = features[: 10**5], clusters[: 10**5]
    work, peer = (partial(INDICES[x], *some) for x in ("feature_ami", "Calinski-Harabasz"))
    compared("batch.feature_ami_score, 100,000 rows", work, 10**5, "Calinski-Harabasz", peer, 4)


def clusterings(features, classes):
    """By seven methods, each with too few clusters, the right number and too many."""
    for k in sorted({2, max(2, classes // 2), classes, classes + 2, 2 * classes, 4 * classes}):
        models = [
            cluster.KMeans(k, n_init=1, random_state=0),
            mixture.GaussianMixture(k, random_state=0, reg_covar=1e-3),
            cluster.SpectralClustering(k, affinity="nearest_neighbors", random_state=0),
        ]
        for linkage in ("ward", "complete", "average", "single"):
            models.append(cluster.AgglomerativeClustering(k, linkage=linkage))
        yield from (model.fit_predict(features) for model in models)


def ranking():
    warnings.simplefilter("ignore", UserWarning)
    table("Spearman correlation with the true AMI", "Data", "Clusterings", *INDICES)
    found = []
    for name, load in TABLES.items():
        features, classes = load()
        pool = list(clusterings(features := scale(features), len(set(classes))))
        truth = [metrics.adjusted_mutual_info_score(classes, each) for each in pool]
        scores = ([index(features, each) for each in pool] for index in INDICES.values())
        found.append([spearmanr(truth, each).statistic for each in scores])
        row(name, len(pool), *(f"{each:.2f}" for each in found[-1]))
    row("Mean", "", *(f"{each:.2f}" for each in np.mean(found, 0)))
