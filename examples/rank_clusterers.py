"""Ranks River's five clusterers on ImageSegments, and says whether the winner is really better.

Three of them renumber their clusters as they learn. A cumulative score takes cluster 3 of
row 200 and cluster 3 of row 2,000 for one cluster, and so marks them down for it. The
mean over blocks only asks that the numbers hold for a hundred rows.
"""

from river import cluster, datasets, preprocessing

import incremental_info as ii
from incremental_info import metrics

CLUSTERERS = [
    cluster.KMeans(n_clusters=7, halflife=0.1, sigma=0.5, seed=1),
    cluster.STREAMKMeans(n_clusters=7, chunk_size=50, halflife=0.1, sigma=0.5, seed=1),
    cluster.CluStream(n_macro_clusters=7, max_micro_clusters=30, halflife=0.1, sigma=0.5, seed=1),
    cluster.DBSTREAM(clustering_threshold=3),
    cluster.DenStream(decaying_factor=0.01, epsilon=2, beta=0.5, mu=2.5, n_samples_init=100),
]
ROWS = list(datasets.ImageSegments())
WARM_UP = 110  # Until they have learned, some predict 0 and one raises.
BLOCK = 100
LABELS = [label for _, label in ROWS[WARM_UP:]]


def predictions_of(clusterer):
    scaler, predictions = preprocessing.StandardScaler(), []
    for row, (features, _) in enumerate(ROWS):
        scaler.learn_one(features)
        features = scaler.transform_one(features)
        if row >= WARM_UP:
            predictions.append(clusterer.predict_one(features))
        clusterer.learn_one(features)
    return predictions


def score(metric, predictions):
    metric.update_many(LABELS, predictions)
    return metric.get()


def with_steady_names(predictions):
    """In each block, a cluster takes the name of the class that it matches."""
    for start in range(0, len(LABELS), BLOCK):
        block, table = slice(start, start + BLOCK), ii.Contingency()
        table.update_many(LABELS[block], predictions[block])
        yield from map(table.matching().get, predictions[block])


models = {type(clusterer).__name__: predictions_of(clusterer) for clusterer in CLUSTERERS}
by_blocks = {
    name: score(metrics.BlockMean(metrics.AdjustedMutualInfo(), size=BLOCK), predictions)
    for name, predictions in models.items()
}
ranking = sorted(models, key=by_blocks.get, reverse=True)
print("clusterer     AMI by blocks  cumulative AMI")
for name in ranking:
    cumulative = score(metrics.AdjustedMutualInfo(), models[name])
    print(f"{name:13} {by_blocks[name]:13.2f} {cumulative:15.2f}")

best, second = ranking[:2]
finalists = {name: list(with_steady_names(models[name])) for name in (second, best)}
_, result = ii.compare(LABELS, finalists, blocks=len(LABELS) // BLOCK)
low, high = result["difference_low"], result["difference_high"]
if low > 0:
    print(f"\nVerdict: {best} is better than {second}, by {low:.3f} to {high:.3f} in AMI.")
else:
    print(
        f"\nVerdict: these rows do not show {best} to be better ({low:.3f} to {high:.3f} in AMI)."
    )
