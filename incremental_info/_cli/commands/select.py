"""`incremental-info select`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click
import numpy as np

from incremental_info._cli import options
from incremental_info._cli.notices import notice_text_among_numbers
from incremental_info._cli.output import notice, print_csv, print_json, print_table
from incremental_info._profiling.binner import Binner
from incremental_info._reading.blocks import Block, InputError, Request
from incremental_info._reading.lookalikes import Lookalikes
from incremental_info._reading.values import labels_of
from incremental_info._sources.files import naming, open_input, read_blocks
from incremental_info._sources.profiles import coded, fit_binners, rereadable
from incremental_info.feature_selection import EntropySelector, MutualInfoSelector
from incremental_info.feature_selection._methods import ENTROPY_METHODS, TARGET_METHODS


@contextmanager
def _blocks_and_binners(
    file: str, request: Request, bins: int | None, encoding: str | None
) -> Iterator[tuple[Iterator[Block], dict[str, Binner]]]:
    if bins is None:
        with naming(file), open_input(file) as stream:
            yield read_blocks(stream, request, encoding), {}
    else:
        with rereadable(file, encoding) as source:
            binners = fit_binners(source.blocks(request), bins, few_values=bins)
            yield source.blocks(request), binners


def _make_selector(k: int, target: str | None, method: str | None, base: float) -> Any:
    if method and method not in (TARGET_METHODS if target else ENTROPY_METHODS):
        raise click.UsageError(f"--method {method} {'takes no' if target else 'needs'} --target")
    if target:
        return MutualInfoSelector(k, method=method or "jmi", base=base)
    return EntropySelector(k, method=method or "greedy", base=base)


def _learn(
    selector: Any, blocks: Iterator[Block], binners: dict[str, Binner], target: str | None
) -> None:
    rows = skipped = 0
    watchers: dict[str, Lookalikes] = {}
    only_numbers = {name: {None, *each.bin_names} for name, each in binners.items() if each.bins}
    for block in blocks:
        columns = {
            name: coded(block, name, binners[name]) if binners else labels_of(field)
            for name, field in block.fields.items()
        }
        for name, column in columns.items():
            watchers.setdefault(name, Lookalikes(name, notice)).see(column.labels)
            known = only_numbers.get(name)
            if known and (texts := [label for label in column.labels if label not in known]):
                notice_text_among_numbers(name, texts)
                del only_numbers[name]
        missing = columns[target].missing() if target else None
        if missing is not None:
            columns = {name: each.take(np.flatnonzero(~missing)) for name, each in columns.items()}
            skipped += int(missing.sum())
        rows += block.length
        classes = columns.pop(target) if target else None
        selector.learn_many(columns, classes)
    if rows == skipped:
        raise InputError("there are no rows to learn from")
    if skipped:
        notice(f"skipped {skipped:,} of the rows for an empty target")


@click.command()
@click.argument("file")
@click.option("-k", type=click.IntRange(1), required=True, metavar="N", help="How many to keep.")
@click.option("--target", metavar="COL", help="The column to predict; without it, go by entropy.")
@click.option(
    "--method",
    type=click.Choice(list(TARGET_METHODS | ENTROPY_METHODS), False),
    help="With a target: jmi (the default), mrmr or top. Without: greedy, medoids or top.",
)
@click.option(
    "--bins", type=options.bin_count, metavar="N", help="Bin numeric columns at their quantiles."
)
@options.base
@options.output_format
@options.encoding
def select(
    file: str,
    k: int,
    target: str | None,
    method: str | None,
    bins: int | None,
    base: float,
    form: str,
    encoding: str | None,
) -> None:
    """Rank the columns of FILE that carry the most information."""
    selector = _make_selector(k, target, method, base)
    request = Request([target] if target else [], others=True)
    with (
        warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught,
        _blocks_and_binners(file, request, bins, encoding) as (blocks, binners),
    ):
        _learn(selector, blocks, binners, target)
    for warning in caught:
        notice(str(warning.message).replace("floats, give n_bins", "numbers, give --bins"))
    if not selector.selected:
        raise click.ClickException("no column is left to select from")
    header = ["rank", "feature", "score"]
    rows = [[rank, *item] for rank, item in enumerate(selector.scores.items(), 1)]
    if form == "json":
        print_json(dict(zip(header, row, strict=True)) for row in rows)
    elif form == "csv":
        print_csv([header, *rows])
    else:
        print_table(header, rows)
