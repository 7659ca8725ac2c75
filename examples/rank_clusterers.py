"""Ranks River's five clusterers on ImageSegments, and shows why BlockMean is needed.

Three of them renumber their clusters as they learn. A cumulative score takes cluster 3 of
row 200 and cluster 3 of row 2,000 for one cluster, and so marks them down for it. The
mean over blocks only asks that the numbers hold for a hundred rows.
"""

from river import cluster, datasets, preprocessing

from incremental_info import metrics

CLUSTERERS = [
    cluster.KMeans(n_clusters=7, halflife=0.1, sigma=0.5, seed=1),
    cluster.STREAMKMeans(n_clusters=7, chunk_size=50, halflife=0.1, sigma=0.5, seed=1),
    cluster.CluStream(n_macro_clusters=7, max_micro_clusters=30, halflife=0.1, sigma=0.5, seed=1),
    cluster.DBSTREAM(clustering_threshold=3),
    cluster.DenStream(decaying_factor=0.01, epsilon=2, beta=0.5, mu=2.5, n_samples_init=100),
]
WARM_UP = 110  # Until they have learned, some predict 0 and one raises.


def judge(clusterer):
    scaler = preprocessing.StandardScaler()
    cumulative = metrics.AdjustedMutualInfo()
    by_blocks = metrics.BlockMean(metrics.AdjustedMutualInfo(), size=100)
    for row, (features, label) in enumerate(datasets.ImageSegments()):
        scaler.learn_one(features)
        features = scaler.transform_one(features)
        if row >= WARM_UP:
            (cumulative + by_blocks).update(label, clusterer.predict_one(features))
        clusterer.learn_one(features)
    return by_blocks.get(), cumulative.get(), type(clusterer).__name__


print("clusterer     AMI by blocks  cumulative AMI")
for by_blocks, cumulative, name in sorted(map(judge, CLUSTERERS), reverse=True):
    print(f"{name:13} {by_blocks:13.2f} {cumulative:15.2f}")
