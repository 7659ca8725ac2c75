"""Score Drain, a streaming log parser, as it mines templates. Needs `pip install drain3`."""

import random

from drain3.drain import Drain

import incremental_info as ii

TEMPLATES = [
    "Accepted password for {user} from {host} port {number}",
    "Failed password for {user} from {host} port {number}",
    "Connection closed by {host} port {number}",
    "Connection reset by {host} port {number}",
    "session opened for user {user}",
    "session closed for user {user}",
    "Received block {number} of size {number} from {host}",
    "Deleting block {number} file /data/{user}/{number}",
]
MEASURES = ["grouping_accuracy", "pair_precision", "pair_recall", "bcubed_f1"]


def log_lines(count):
    """Made-up lines, each with the template that wrote it."""
    draw = random.Random(0)
    for template in draw.choices(TEMPLATES, k=count):
        fields = {
            "user": draw.choice(["root", "backup", "deploy", "guest"]),
            "host": f"192.0.2.{draw.randrange(256)}",
            "number": draw.randrange(60_000),
        }
        yield template, template.format(**fields)


# A low threshold merges templates and loses precision. A high one splits them and loses recall.
for threshold in (0.4, 0.65, 0.85):
    parser, table = Drain(sim_th=threshold), ii.Contingency(ii.Sliding(1000))
    for template, line in log_lines(3000):
        cluster, _ = parser.add_log_message(line)
        table.update(template, cluster.cluster_id)
    scores = ", ".join(f"{name} {x:.2f}" for name, x in table.scores(MEASURES).items())
    print(f"Similarity {threshold}: {scores}")
