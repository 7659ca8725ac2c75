"""`incremental-info compare`."""

from typing import Any

import click
import numpy as np

from incremental_info._cli import options
from incremental_info._cli.features import packed, with_features
from incremental_info._cli.labels_apart import label_table, labelled_blocks
from incremental_info._cli.output import notice, print_csv, print_json, print_table, with_progress
from incremental_info._comparison.models import MAY_MISS, SPARSE, Comparison, new_comparison
from incremental_info._data.columns import Column
from incremental_info._data.rows import Rows, has_label
from incremental_info._data.samples import Samples
from incremental_info._measures.registry import FEATURE_AMI, SCORES, Measure, checked_choice
from incremental_info._reading.guessing.times import TimeFormat
from incremental_info._reading.rows import Columns, RowReader
from incremental_info._reports.text import printable
from incremental_info._sources.parts import opened

_BLOCKS, _LEVEL = 30, 0.95


def _measure(text: str) -> Measure:
    judging = [name for name, each in SCORES.items() if each.bigger_is_better is not None]
    return SCORES[checked_choice("measure", text.strip().lower(), judging)]


def _predictions(rows: Rows, names: list[str]) -> list[Column]:
    return [rows.pred, *(rows.features[name].labels() for name in names[1:])]


def _verdict(results: list[dict[str, Any]], measure: Measure, comparison: Comparison) -> str:
    """On the strongest challenger. With several, it must win by more, as one may be lucky."""
    if comparison.renumbering:
        return "Pooled rows cannot tell which is better, as a model's clusters change: use --block."
    sign, (first, *others) = 1 if measure.bigger_is_better else -1, results
    best = max(others, key=lambda each: sign * (each["difference_low"] + each["difference_high"]))
    low, high = sorted(sign * best[end] for end in ("difference_low", "difference_high"))
    champion, challenger = printable(first["model"]), printable(best["model"])
    closest = f"{challenger}, the best of the rest," if others[1:] else challenger
    if best["model"] in comparison.doubted:
        return f"These rows cannot tell which is better, as {SPARSE}."
    if best["p_value"] * (len(others) if low > 0 else 1) >= 1 - _LEVEL:
        return (
            f"These rows cannot tell {closest} from {champion} in {measure.name}: "
            f"its gain is between {low:+.4f} and {high:+.4f}."
        )
    winner, loser = (closest, champion) if low > 0 else (champion, closest)
    least, most = sorted(map(abs, (low, high)))
    gain, proviso = sign * best["difference"], ""
    if not low <= gain <= high:
        gain, proviso = (low + high) / 2, ", once the bias of few rows is taken out"
    return (
        f"{winner} is better than {loser} by {abs(gain):.4f} in {measure.name} "
        f"(95% interval {least:.4f} to {most:.4f}){proviso}."
    )


@click.command()
@options.files
@options.true
@click.option(
    "--pred",
    required=True,
    multiple=True,
    metavar="COL",
    help="A model's predictions. Give two or more; the rest are compared with the first.",
)
@click.option(
    "--measure",
    type=_measure,
    metavar="NAME",
    help="The measure to compare by. The default is ami, or without labels feature_ami.",
)
@click.option(
    "--block",
    type=click.IntRange(2),
    metavar="N",
    help="Compare the mean score of blocks of N rows, for models that renumber as they learn.",
)
@options.features
@options.kinds
@options.labels_apart
@options.noise
@options.measure_options
@options.output_format
@options.missing
@options.encoding
def compare(
    files: tuple[str, ...],
    labels: str | None,
    id: str | None,
    noise: tuple[str, ...],
    true: str | None,
    features: list[str] | None,
    pred: tuple[str, ...],
    measure: Measure | None,
    block: int | None,
    form: str,
    missing: frozenset[str],
    encoding: str | None,
    **settings: Any,
) -> None:
    """Tell which model is better on the same rows, by how much, and how surely.

    FILE is as for score. Keep its rows in their order of time: neighbours may be alike.
    """
    if len(names := list(dict.fromkeys(pred))) < 2:
        raise click.UsageError("give --pred twice or more, once for each model's column")
    measure = measure or SCORES["ami" if true else FEATURE_AMI.name]
    if not (features if (by_features := measure == FEATURE_AMI) else true) or (labels and not true):
        raise click.UsageError(
            "name the column of true labels with --true or, "
            "for feature_ami, the model's inputs with --features"
        )
    own = {key: value for key, value in settings.items() if key == measure.option}
    kinds, skipped = options.chosen_kinds(settings, features or ()), 0
    columns = Columns(
        names[0],
        true,
        challengers=names[1:],
        missing=missing,
        features=(features or []) * by_features,
    )
    as_labels = [name for name, kind in kinds.items() if kind == "labels"]
    reader = RowReader(
        columns, TimeFormat(None, None, None), notice, needs_time=False, as_labels=as_labels
    )
    table, noisy, noise = label_table(labels, id, reader, encoding), 0, tuple(map(str.strip, noise))
    with opened(files, encoding) as source:
        blocks = with_progress(labelled_blocks(source, reader, table), source, True)
        inputs, read = with_features(map(reader.read, blocks), source, reader, kinds, is_live=False)
        comparison = new_comparison(
            block, names, measure.name, _BLOCKS, _LEVEL, own, inputs and inputs.unpacked
        )
        for rows, usable in read:
            sides = _predictions(rows, names)
            is_complete = np.all([has_label(each) for each in sides], axis=0)
            is_noise = is_complete & np.any(
                [each.matches(noise.__contains__) for each in sides], axis=0
            )
            kept = rows.where(is_complete & ~is_noise)
            if inputs:
                for part, codes in inputs.parts(kept, comparison.held_classes):
                    comparison.add(Samples([packed(codes), *_predictions(part, names)]))
            else:
                comparison.add(Samples([kept.true, *_predictions(kept, names)]))
            skipped += len(usable) - int(is_complete.sum())
            noisy += int(is_noise.sum())
    reader.finish()
    if skipped:
        notice(f"skipped {skipped:,} of the rows for an empty label, for all the models alike")
    if noise:
        notice(f"left out {noisy:,} of the rows that some model calls noise, for all alike")
    results = comparison.results()
    if comparison.is_sparse:
        notice(MAY_MISS)
    if comparison.renumbering:
        notice(comparison.renumbering_warning("--block N"))
    if form == "table":
        print_table(list(results[0]), [list(each.values()) for each in results])
        click.echo(f"\n{_verdict(results, measure, comparison)}")
    elif form == "json":
        print_json(results)
    else:
        print_csv([results[0], *(each.values() for each in results)])
