"""Watch HDBSCAN on sentence embeddings, with its noise label -1, which BERTopic uses too.

    pip install sentence-transformers hdbscan
    python sentence_embeddings.py texts.txt

The file has one text on each line, oldest first. The model is fitted on the first 3,000, the rest
are monitored, and the result is written to report.html. The first run downloads the encoder.
"""

import sys
from pathlib import Path

import hdbscan
from sentence_transformers import SentenceTransformer
from sklearn.decomposition import PCA

from incremental_info.monitor import Monitor

FITTED_ROWS, BATCH_ROWS = 3000, 500

texts = Path(sys.argv[1]).read_text(encoding="utf-8").splitlines()
encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
first_vectors = encoder.encode(texts[:FITTED_ROWS])
reducer = PCA(10, random_state=0).fit(first_vectors)
model = hdbscan.HDBSCAN(min_cluster_size=30, min_samples=5, prediction_data=True)
model.fit(reducer.transform(first_vectors))

monitor = Monitor(
    labelled=False,
    features=["embedding"],
    text="text",
    noise=-1,
    on_event=lambda event: print(f"Row {event['row']:,}: {event['text']}"),
)
for start in range(FITTED_ROWS, len(texts), BATCH_ROWS):
    batch = texts[start : start + BATCH_ROWS]
    vectors = encoder.encode(batch)
    # With BERTopic: clusters, _ = topic_model.transform(batch, vectors)
    clusters, _ = hdbscan.approximate_predict(model, reducer.transform(vectors))
    monitor.update_many(None, clusters, features={"embedding": vectors, "text": batch})

snapshot = monitor.snapshot()
print(snapshot["verdict"]["text"])
print(f"{snapshot['unassigned']:.0%} of the latest rows are noise.")
for cluster, summary in snapshot["summaries"].items():
    print(f"Cluster {cluster}: {', '.join(summary['words'])}")
monitor.report("report.html")
