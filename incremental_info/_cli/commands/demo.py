"""`incremental-info demo`."""

import itertools
import random
import sys
import time
from collections.abc import Iterator
from typing import Any

import click

from incremental_info import batch
from incremental_info._cli.audit import TOLERANCE
from incremental_info._cli.output import print_table
from incremental_info._cli.readings import ScorePrinter
from incremental_info._cli.serving import listening, serve, serving_options, stopping_on_signals
from incremental_info._cluster_profiles import ClusterProfiles
from incremental_info._reports.text import percent
from incremental_info._tables import Contingency
from incremental_info._windows import Sliding

_MEASURES = ["nmi", "ami", "homogeneity", "completeness", "ari", "q0"]
_FEATURES = ["intensity-mean", "hue-mean"]
_REGIONS = ["north", "east", "south", "west"]
_STAGE_ROWS = 4000
_NOTICE = (
    f"This is a demo with planted faults. It repeats four stages of {_STAGE_ROWS:,} rows each: "
    "a healthy model; a harmless renumbering of its clusters; the classes sky and grass, and all "
    f"of region west, sent to one cluster; and a shift in the feature {_FEATURES[0]}. "
    "The challenger is given the true label for one row in five."
)


def clustered_segments() -> Iterator[tuple[dict[str, float], str, int]]:
    """Each row of River's ImageSegments with its class, and its cluster before it is learned."""
    from river import cluster, datasets, preprocessing

    rows = list(datasets.ImageSegments())
    k_means: Any = cluster.KMeans(n_clusters=7, halflife=0.1, sigma=0.5, seed=1)
    # It draws a coordinate at its first use, in a set's order, which varies from run to run.
    for centre in k_means.centers.values():
        centre.update({name: centre[name] for name in rows[0][0]})
    model: Any = preprocessing.StandardScaler() | k_means
    for features, label in rows:
        yield features, label, model.predict_one(features)
        model.learn_one(features)


def _seconds_per_sample(metric: Any, pairs: list[tuple[str, int]]) -> float:
    start = time.perf_counter()
    for label, cluster in pairs:
        metric.update(label, cluster)
        metric.get()
    return (time.perf_counter() - start) / len(pairs)


def _compare_cost(pairs: list[tuple[str, int]]) -> None:
    import river.metrics

    from incremental_info import metrics

    theirs, ours = (
        min(_seconds_per_sample(module.NormalizedMutualInfo(), pairs) for _ in range(3))
        for module in (river.metrics, metrics)
    )
    rows = [["River", f"{theirs * 1e6:9.3f} µs"], ["incremental_info", f"{ours * 1e6:9.3f} µs"]]
    print_table(["NMI by", "a sample".rjust(12)], rows)
    click.echo(f"\nThat is {theirs / ours:,.0f} times as fast.")


def _judge_without_labels() -> None:
    rows, _, clusters = zip(*clustered_segments(), strict=True)
    columns, lines = {name: [row[name] for row in rows] for name in rows[0]}, []
    models = {"rows out of step": clusters[1:] + clusters[:1], "k-means": clusters}
    for name, own in models.items():
        (profiles := ClusterProfiles()).update_many(columns, own)
        lines.append([name, profiles.score()])
    print_table(["clusters by", "feature_ami"], lines[::-1])
    click.echo()
    traits = [
        [str(x), y[0]["text"], percent(y[0]["share"]), percent(y[0]["overall"])]
        for x, y in profiles.describe().items()
        if y
    ]
    print_table(["cluster", "what sets it apart", "of its rows", "of all rows"], traits)


def _with_faults(
    count: int, label: str, cluster: int, features: dict[str, float]
) -> tuple[int, dict[str, Any]]:
    """The prediction and the features of a row, in the stage that it falls in."""
    stage, region = count // _STAGE_ROWS % 4, _REGIONS[count % len(_REGIONS)]
    more: dict[str, Any] = {"region": region, "challenger": label if count % 5 == 0 else cluster}
    if stage:
        cluster = (cluster + 1) % 7  # Renumbered, which does no harm.
    if stage == 2 and (label in ("sky", "grass") or region == "west"):
        cluster = 0
    if stage == 3:
        more[_FEATURES[0]] = features[_FEATURES[0]] + 20
    return cluster, features | more


def _serve_dashboard(flags: dict[str, Any]) -> None:
    """Replays the clustered rows in random order, with something new done to them each stage."""
    from incremental_info._serving.app import make_app
    from incremental_info.monitor import Monitor

    rows, draw = list(clustered_segments())[300:], random.Random(0)
    monitor = Monitor(
        name="ImageSegments",
        window=Sliding(1000),
        prediction="k-means",
        drift=_FEATURES,
        features=list(rows[0][0]),
        by="region",
        challengers=["challenger"],
        alerts=["nmi < 0.42 for 1min", f"js:{_FEATURES[0]} > 0.1 for 1min"],
    )
    # The stream's clock runs at four rows a second, and pauses once in each round of stages.
    moment = time.time() - 2 * 86_400
    with (
        stopping_on_signals() as stop,
        serve(make_app(monitor._stream, notice=_NOTICE), listening(flags), flags),
    ):
        click.echo(f"{_NOTICE} Ctrl-C ends it.", err=True)
        for count in itertools.count():
            features, label, cluster = draw.choice(rows)
            cluster, columns = _with_faults(count, label, cluster, features)
            moment += 600 if count % (4 * _STAGE_ROWS) == _STAGE_ROWS // 2 else 0.25
            # Event time may not pass the wall clock, so in the end it keeps pace with it.
            monitor.update(label, cluster, t=min(moment, time.time()), features=columns)
            # The first stages go by quickly, so that there is something to see at once.
            if count % 25 == 0 and stop.wait(0.1 * (count > 2 * _STAGE_ROWS - 500)):
                return


@click.command()
@click.option("--dashboard", is_flag=True, help="Serve the live page instead, until Ctrl-C.")
@serving_options
def demo(dashboard: bool, **flags: Any) -> None:
    """Watch a clusterer being scored, check the scores, and time them against River's."""
    if dashboard:
        _serve_dashboard(flags)
        return
    click.secho("1. River's k-means learns ImageSegments (2,310 rows, 7 classes).\n", bold=True)
    table, pairs = Contingency(), []
    printer = ScorePrinter("table", _MEASURES, many=True)
    for _, label, cluster in clustered_segments():
        table.update(label, cluster)
        pairs.append((label, cluster))
        if len(pairs) in (10, 30, 100) or len(pairs) % 210 == 0:
            printer.print([{"total": table.total, "scores": table.scores(_MEASURES)}])
            if sys.stdout.isatty():
                time.sleep(0.25)  # Or it would be over before anyone saw it move.

    click.secho("\n2. The running scores, and the batch values from the definitions.\n", bold=True)
    running = table.scores(_MEASURES)
    expected = batch.scores([label for label, _ in pairs], [c for _, c in pairs], _MEASURES)
    print_table(
        ["measure", "running", "batch"],
        [[name, f"{running[name]:.13f}", f"{expected[name]:.13f}"] for name in _MEASURES],
    )
    difference = max(abs(running[name] - expected[name]) for name in _MEASURES)
    if difference > TOLERANCE:
        raise click.ClickException(f"they differ by {difference:.1e}: please report this")
    click.echo(f"\nThey are equal to within {difference:.1e}.")

    click.secho("\n3. One update and one read after every sample, timed just now.\n", bold=True)
    _compare_cost(pairs)

    click.secho("\n4. The same clusterer, judged with no labels: by its features.\n", bold=True)
    _judge_without_labels()
