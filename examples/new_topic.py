"""Watch a clusterer of support tickets, and hear when a topic arrives that it has never seen.

It runs offline: the tickets are made up here, and their embedding is a random projection of
their word counts. For real sentence embeddings, see sentence_embeddings.py.
"""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.random_projection import GaussianRandomProjection

from incremental_info.monitor import Monitor

KNOWN_TOPICS = [
    "invoice payment refund charge card receipt billing price",
    "password login account locked reset email verification code",
    "delivery parcel courier tracking late address damaged box",
    "crash error update install screen freeze version slow",
]
NEW_TOPIC = "battery overheating swollen charger smoke recall hot smell"
COMMON_WORDS = "please help my the since today again urgent thanks still not with order".split()  # noqa: SIM905
random = np.random.default_rng(0)


def tickets(count, share_of_new_topic=0.0):
    is_new = random.random(count) < share_of_new_topic
    topics = np.where(is_new, NEW_TOPIC, random.choice(KNOWN_TOPICS, count))
    words = ([*random.choice(x.split(), 4), *random.choice(COMMON_WORDS, 4)] for x in topics)
    return [" ".join(random.permutation(each)) for each in words]


counter = HashingVectorizer(n_features=4096)
history = counter.transform(tickets(2000))
projection = GaussianRandomProjection(64, random_state=0).fit(history)
model = KMeans(4, random_state=0).fit(projection.transform(history))

monitor = Monitor(labelled=False, features=["embedding"], text="ticket")
for day in range(9):
    texts = tickets(1000, share_of_new_topic=0.08 if day >= 6 else 0)
    vectors = projection.transform(counter.transform(texts))
    monitor.update_many(
        None, model.predict(vectors), features={"embedding": vectors, "ticket": texts}
    )
    print(f"Day {day + 1}: {monitor.snapshot()['verdict']['text']}")

for concern in monitor.snapshot()["verdict"]["concerns"]:
    for example in concern.get("examples", []):
        print(f"For example: {example}")
