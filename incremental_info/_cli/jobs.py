"""The options of one stream, and the job that they make: for `watch` and for `serve` alike."""

from itertools import chain
from pathlib import Path
from typing import Any

import click

from incremental_info._cli import options
from incremental_info._measures.registry import checked_choice
from incremental_info._reading.blocks import plain_name
from incremental_info._reading.rows import Columns, name_of_groups
from incremental_info._sources.following import FollowedFile
from incremental_info._sources.source import Source
from incremental_info._sources.whole_file import WholeFile
from incremental_info._stream.settings import JOIN_TIMEOUT, MAX_PENDING, Settings
from incremental_info._stream.stream import EVENT_KINDS
from incremental_info._watch.job import Job

# An incident sums its alarms up.
NOTIFIED = ("opened", "resolved", "firing", "cleared", "warning")


def _relation(text: str) -> tuple[str, ...]:
    if len(names := options.names(text)) != 2:
        raise ValueError("give two different columns, with a comma between them")
    return tuple(names)


def _event_kinds(text: str) -> list[str]:
    kinds = [checked_choice("kind", x, [*EVENT_KINDS, "all"]) for x in options.names(text.lower())]
    return [*EVENT_KINDS] if "all" in kinds else kinds


def _kafka_settings(path: Path | None, pairs: tuple[str, ...]) -> dict[str, str]:
    lines = [*(path.read_text("utf-8-sig").splitlines() if path else []), *pairs]
    entries = [line.partition("=") for line in map(str.strip, lines) if line[:1] not in "#"]
    if not all(equals for _, equals, _ in entries):
        # The entry is not shown, as it may be a password.
        raise click.UsageError("write each Kafka setting as KEY=VALUE")
    return {key.strip(): value.strip() for key, _, value in entries}


def source_of(address: str, flags: dict[str, Any]) -> Source:
    if address.startswith("kafka://"):
        from incremental_info._sources.kafka import KafkaTopic

        return KafkaTopic(address, _kafka_settings(flags["kafka_config"], flags["kafka_option"]))
    if Path(address).is_dir() and (flags["follow"] or flags["state"]):
        raise click.UsageError("a folder is read once and whole: leave out --follow and --state")
    if flags["follow"] and address != "-":
        return FollowedFile(address, flags["encoding"])
    return WholeFile(address, flags["encoding"], is_resumable=bool(flags["state"]))


def job_of(source: Source, flags: dict[str, Any]) -> Job:
    (pred, *challengers), true = flags["pred"], flags["true"]
    if not true and flags["id"]:
        raise click.UsageError("--id needs the true labels: name them with --true")
    measures = options.measures_of_pairs(
        flags["measures"], has_labels=bool(true), has_features=bool(flags["features"])
    )
    if flags["reference"] == "-":
        raise click.UsageError("the reference must be a file")

    def own_name(name: str) -> str:
        return pred if plain_name(name) == plain_name(pred) else name

    relations = [(own_name(one), own_name(other)) for one, other in flags["relation"]]
    features = [name for name in flags["drift"] or [] if own_name(name) != pred]
    time_format, inputs = options.time_format(flags), flags["features"] or []
    by = [*map(own_name, flags["by"])]
    shared = ("model_version", "pseudocount", "mean_run_length", "max_pending", "base", "beta")
    settings = Settings.checked(
        name=flags["name"] or source.name,
        window=options.choose_window(flags["sliding"], flags["fading"], flags["time"]),
        labelled=bool(true),
        prediction=pred,
        drift=features,
        relations=relations,
        kinds=options.chosen_kinds(flags, [pred, *features, *inputs, *chain(*relations)]),
        join_timeout=flags["join_timeout"] or JOIN_TIMEOUT,
        average_method=flags["average_method"],
        by=name_of_groups(by),
        challengers=challengers,
        alerts=flags["alert"],
        measures=measures,
        features=inputs,
        noise=flags["noise"],
        text=flags["text"],
        zone=time_format.zone,
        **{name: flags[name] for name in shared},
    )
    roles = flags["id"], flags["weight"], flags["time"], settings.drift_features
    columns = Columns(
        pred,
        true,
        *roles,
        by,
        challengers,
        flags["missing"],
        settings.features,
        settings.model_version,
        settings.text,
    )
    rest = flags["reference"], flags["state"], flags["webhook"], flags["notify"] or NOTIFIED
    return Job(source, columns, time_format, flags["encoding"], settings, *rest)


job_options = options.together(
    options.models,
    options.true,
    options.features,
    options.model_version,
    options.noise,
    options.text,
    click.option(
        "--id",
        metavar="COL",
        help="The column that matches a prediction with a label that arrives later.",
    ),
    click.option(
        "--join-timeout",
        type=lambda text: options.sliding_window(text).size,
        metavar="1000|5min",
        help="How long a prediction waits for its label. The default is 1h.",
    ),
    click.option(
        "--max-pending",
        type=click.IntRange(1),
        default=MAX_PENDING,
        metavar="N",
        help="How many unmatched rows may wait. The default is 1,000,000.",
    ),
    options.name_list("--drift", "Columns to watch for drift."),
    click.option(
        "--reference",
        metavar="FILE",
        help="The data to measure drift against. The default is the first window.",
    ),
    click.option(
        "--relation",
        type=_relation,
        multiple=True,
        metavar="A,B",
        help="Two columns whose relationship is watched for drift.",
    ),
    options.kinds,
    options.pseudocount,
    click.option(
        "--mean-run-length",
        type=float,
        metavar="N",
        help="Rows between false alarms, for each column. By default all share one in 30 days or, "
        "without --time, in 1e6 rows.",
    ),
    click.option("--follow", is_flag=True, help="Go on reading as the file grows or is rotated."),
    click.option(
        "--state",
        type=options.writable_path,
        metavar="FILE",
        help="Save progress to this file, and resume from it after a restart.",
    ),
    click.option(
        "--alert",
        multiple=True,
        metavar="RULE",
        help="A threshold rule, such as 'nmi < 0.6 for 10min'. Repeatable.",
    ),
    click.option(
        "--webhook",
        envvar="INCREMENTAL_INFO_WEBHOOK",
        metavar="URL",
        help="Post events to this URL. To keep it secret, set INCREMENTAL_INFO_WEBHOOK instead.",
    ),
    options.name_list(
        "--notify",
        f"The kinds of event to post, or all. The default is {','.join(NOTIFIED)}.",
        _event_kinds,
    ),
    click.option(
        "--kafka-config",
        type=Path,
        metavar="FILE",
        help="A file of Kafka client settings, one KEY=VALUE on each line.",
    ),
    click.option(
        "--kafka-option",
        multiple=True,
        metavar="KEY=VALUE",
        help="One Kafka client setting. Repeatable.",
    ),
    options.measures,
    options.weights_and_windows,
    options.missing,
    options.encoding,
)
