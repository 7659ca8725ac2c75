"""`incremental-info select`."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click
import numpy as np

from incremental_info._cli import options
from incremental_info._cli.notices import (
    HOLDS_LISTS,
    notice_binned_integers,
    notice_left_out,
    notice_text_among_numbers,
)
from incremental_info._cli.output import notice, print_csv, print_json, print_table
from incremental_info._core.selection.features import check_paired
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.survey import FEW_CLASSES, FEW_VALUES
from incremental_info._reading.blocks import Block, InputError, Request
from incremental_info._reading.guessing.lookalikes import Lookalikes, TotalRow
from incremental_info._reading.values import labels_of
from incremental_info._sources.parts import opened
from incremental_info._sources.profiles import blocks_of_numbers, coded, is_binned, survey_columns
from incremental_info.feature_selection import EntropySelector, MutualInfoSelector
from incremental_info.feature_selection._methods import ENTROPY_METHODS, TARGET_METHODS


@contextmanager
def _binned(
    files: tuple[str, ...],
    encoding: str | None,
    request: Request,
    kinds: Mapping[str, str],
    selector: Any,
    target: str | None,
    bins: int,
) -> Iterator[tuple[Iterator[Block], dict[str, Binner]]]:
    def check(block: Block) -> None:
        if selector.method != "top":
            check_paired(len(block.fields) - bool(target))

    with opened(files, encoding, is_read_twice=True) as source:
        types = {
            name: survey.column_type(
                bins, kinds.get(name), FEW_CLASSES if name == target else FEW_VALUES
            )
            for name, survey in survey_columns(source, request, kinds, check).items()
        }
        # Rare labels are the selector's to judge, by how many rows each has in the end.
        left_out = {
            name: each.objection
            for name, each in types.items()
            if each.is_hopeless and name not in request.names and each.objection
        }
        binners = {name: each.binner for name, each in types.items() if name not in left_out}
        notice_left_out(left_out, "--as-labels or --as-numbers")
        notice_binned_integers([name for name in binners if types[name].has_binned_integers])
        request = request._replace(unwanted=frozenset(left_out))
        yield blocks_of_numbers(source, request, is_binned(binners)), binners


def _make_selector(k: int, target: str | None, method: str | None, **settings: Any) -> Any:
    if method and method not in (TARGET_METHODS if target else ENTROPY_METHODS):
        raise click.UsageError(f"--method {method} {'takes no' if target else 'needs'} --target")
    if target:
        return MutualInfoSelector(k, method=method or "jmi", **settings)
    return EntropySelector(k, method=method or "greedy", **settings)


def _learn(
    selector: Any, blocks: Iterator[Block], binners: dict[str, Binner], target: str | None
) -> None:
    rows = skipped = 0
    watchers: dict[str, Lookalikes] = {}
    lists: dict[str, str] = {}
    total_row = TotalRow(adds_up=True)
    only_numbers: dict[str, set[object]] = {
        n: {None, *each.names} for n, each in binners.items() if each.edges is not None
    }
    for block in blocks:
        total_row.see(block)
        lists |= dict.fromkeys(sorted(block.lists), HOLDS_LISTS)
        columns = {
            name: coded(block, name, binners[name]) if binners else labels_of(field)
            for name, field in block.fields.items()
        }
        for name, column in columns.items():
            known = only_numbers.get(name)
            if not known:
                watchers.setdefault(name, Lookalikes(name, notice)).see(column.labels)
            elif texts := [label for label in column.labels if label not in known]:
                notice_text_among_numbers(name, texts)
                known.update(texts)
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
    notice_left_out(lists)
    total_row.tell(notice)


@click.command()
@options.files
@click.option(
    "-k", type=click.IntRange(1), required=True, metavar="N", help="How many columns to keep."
)
@click.option("--target", metavar="COL", help="The column to predict; without it, go by entropy.")
@click.option(
    "--method",
    type=click.Choice(list(TARGET_METHODS | ENTROPY_METHODS), False),
    help="With a target: jmi (the default), mrmr or top. Without: greedy, medoids or top.",
)
@click.option(
    "--bins", type=options.bin_count, metavar="N", help="Bin numeric columns at their quantiles."
)
@options.kinds
@options.base
@options.output_format
@options.encoding
def select(
    files: tuple[str, ...],
    k: int,
    target: str | None,
    method: str | None,
    bins: int | None,
    base: float,
    form: str,
    encoding: str | None,
    **flags: Any,
) -> None:
    """Rank the columns of FILE that carry the most information."""
    kinds = options.chosen_kinds(flags, [target] if target else [])
    if bins is None and "numbers" in kinds.values():
        raise click.UsageError("--as-numbers needs --bins")
    # What reaches the selector is binned already.
    selector = _make_selector(k, target, method, base=base, kinds=dict.fromkeys(kinds, "labels"))
    request = Request(list(dict.fromkeys([*([target] if target else []), *kinds])), others=True)
    # Its warnings are of a moment; what counts here is how it judges the features in the end.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        if bins is None:
            with opened(files, encoding) as source:
                _learn(selector, source.blocks(request), {}, target)
        else:
            with _binned(files, encoding, request, kinds, selector, target, bins) as binned:
                _learn(selector, *binned, target)
        scores = selector.scores
    remedies = {"kinds": "name it in --as-labels to keep it"}
    remedies |= {} if bins else {"bins": "if it holds numbers, give --bins"}
    for remark in selector._remarks().values():
        notice(remark.worded(remedies))
    if not scores:
        raise click.ClickException("no column is left to select from")
    header = ["rank", "feature", "score"]
    rows = [[rank, *item] for rank, item in enumerate(scores.items(), 1)]
    if form == "json":
        print_json(dict(zip(header, row, strict=True)) for row in rows)
    elif form == "csv":
        print_csv([header, *rows])
    else:
        print_table(header, rows)
