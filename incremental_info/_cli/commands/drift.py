"""`incremental-info drift`."""

import re
import sys
from collections.abc import Iterator
from typing import Any

import click

from incremental_info import batch
from incremental_info._cli import options
from incremental_info._cli.notices import (
    notice_binned_integers,
    notice_left_out,
    notice_text_among_numbers,
)
from incremental_info._cli.oddities import Oddities, notice_oddities
from incremental_info._cli.output import notice, print_csv, print_json, print_table
from incremental_info._data.threads import in_threads
from incremental_info._measures.registry import DIVERGENCES
from incremental_info._profiling.chance import p_value
from incremental_info._profiling.comparing import excess, moved_most, side_by_side
from incremental_info._profiling.profile import Profile
from incremental_info._profiling.small_samples import FEW_ROWS, cells_on_shared_bins
from incremental_info._profiling.survey import FEW_VALUES, Survey
from incremental_info._reading.blocks import Block, InputError, Request, listed, plain_name, shown
from incremental_info._reading.guessing.lookalikes import Lookalikes
from incremental_info._reading.values import mixed_column_of
from incremental_info._reports.text import printable
from incremental_info._sources.parts import opened
from incremental_info._sources.profiles import (
    as_if_independent,
    blocks_of_numbers,
    count_columns,
    count_surveyed,
    is_binned,
    survey_columns,
)

# The chance of calling any column changed when none is.
_FALSE_ALARM_RATE = 0.01
_BATCH_NAMES = {"kl": "kl_divergence", "js": "js_divergence"}
_EXIT_ON_DRIFT = 3


def _compare(now: Profile, before: Profile, pseudocount: float, base: float) -> dict[str, Any]:
    p, q = now.counts, before.counts
    sides = side_by_side(p, q).T
    scores = {
        name: getattr(batch, _BATCH_NAMES.get(name, name))(
            *sides, pseudocount=pseudocount, **({"base": base} if measure.option else {})
        )
        for name, measure in DIVERGENCES.items()
    }
    return {
        "numeric": before.binner.edges is not None,
        "rows": now.total - now.missing,
        "skipped": now.missing,
        "reference_rows": before.total - before.missing,
        "scores": scores,
        "unseen": sum(count for x, count in p.items() if x not in q) / now.total,
        "p_value": None,
        "moved": moved_most(p, q),
        "more_than_chance": None,
        "excess": excess(scores["js"], p, q, pseudocount, base),
        "missing": now.missing / now.total,
        "reference_missing": before.missing / before.total,
    }


def _notice_doubtful_kind(name: str, now: Profile, before: Profile, is_overridden: bool) -> None:
    names = {None, *before.binner.names}
    texts = [x for x in {**before.counts, **now.counts} if x not in names]
    if before.binner.edges is not None:
        if texts and before.total > before.missing:
            notice_text_among_numbers(name, texts)
        return
    Lookalikes(name, notice).see(texts)
    numbers = [x for x in texts if re.fullmatch(r"[+-]?\d+[.,]\d+", str(x))]
    if len(numbers) > FEW_VALUES and not is_overridden:
        notice(
            f"column {shown(name)} is mostly text in the reference, so its numbers are not "
            "binned; name it in --as-numbers if they should be"
        )


def _movers(result: dict[str, Any], most: int) -> str:
    return "; ".join(
        f"{printable(each['label'], 28)}: {each['reference_share']:.1%} to {each['share']:.1%}"
        for each in result["moved"][:most]
    )


def _print(results: list[dict[str, Any]], form: str) -> None:
    if form == "json":
        print_json(results)
    elif form == "csv":
        flat = [{**result, **result["scores"], "moved": _movers(result, 3)} for result in results]
        header = [name for name in flat[0] if name != "scores"]
        print_csv([header, *([row[name] for name in header] for row in flat)])
    else:
        print_table(
            ["column", "excess", "js", "psi", "more than chance", "moved most"],
            [
                [
                    result["column"],
                    result["excess"],
                    result["scores"]["js"],
                    result["scores"]["psi"],
                    f"{'yes' if result['more_than_chance'] else 'no'} (p {result['p_value']:.1g})",
                    _movers(result, 2),
                ]
                for result in results
            ],
        )


def _shown_to(surveys: dict[str, Survey], blocks: Iterator[Block]) -> Iterator[Block]:
    for block in blocks:
        for name, own_name in block.matching(surveys).items():
            surveys[name].see(mixed_column_of(block, own_name))
        yield block


@click.command()
@options.files
@click.option("--reference", required=True, metavar="FILE", help="The file to compare with.")
@options.name_list("--columns", "The columns to compare. The default is all of them.")
@options.kinds
@options.pseudocount
@click.option(
    "--bins",
    type=options.bin_count,
    default=10,
    metavar="N",
    help="How many bins a numeric column gets. The default is 10.",
)
@click.option(
    "--fail-above",
    type=options.threshold,
    metavar="JS",
    help="Exit with 3 if a column's divergence beyond chance is significant and above this.",
)
@options.base
@options.output_format
@options.encoding
def drift(
    files: tuple[str, ...],
    reference: str,
    columns: list[str] | None,
    pseudocount: float,
    bins: int,
    fail_above: float | None,
    base: float,
    form: str,
    encoding: str | None,
    **flags: Any,
) -> None:
    """Rank the columns of FILE by how far they have moved from a reference."""
    if reference == "-" and "-" in files:
        raise click.UsageError("only one of the two files can be standard input")
    kinds = options.chosen_kinds(flags, columns or [])
    request = Request(
        list(dict.fromkeys([*(columns or []), *kinds])), others=not columns, vectors=None
    )
    of_file, of_reference = Oddities("the file"), Oddities("the reference")
    with opened([reference], encoding, is_read_twice=True) as source:
        surveys = survey_columns(source, request, kinds, of_reference.see)
        found = in_threads(
            lambda name: surveys[name].column_type(bins, kinds.get(name)), list(surveys)
        )
        types = dict(zip(surveys, found, strict=True))
        left_out = {
            n: x.objection for n, x in types.items() if x.objection and n not in request.names
        }
        binners = {name: each.binner for name, each in types.items() if name not in left_out}
        request = request._replace(unwanted=frozenset(left_out))
        if not any(survey.numbers + survey.texts for survey in surveys.values()):
            raise InputError("there are no values to compare with")
        notice_left_out(left_out, "--columns")
        if not binners:
            raise click.ClickException("no column is left to compare")
        before = count_surveyed(source, request, surveys, binners)
    few = {
        n: Survey(n)
        for n, x in binners.items()
        if x.edges is not None and surveys[n].numbers < FEW_ROWS
    }
    with opened(files, encoding) as source:
        blocks = blocks_of_numbers(source, request, is_binned(binners))
        now, extra, blank_rows = count_columns(
            _shown_to(few, map(of_file.see, blocks)), binners, before
        )
        if not any(profile.counts for profile in now.values()):
            raise InputError(f"there are no rows with any of the columns {listed(binners)}")

    notice_left_out({n: "only the reference has it" for n in binners if n not in now})
    notice_left_out(dict.fromkeys(extra, "the reference does not have it"))
    notice_binned_integers([name for name in now if types[name].has_binned_integers])
    guessed = (n for n, x in binners.items() if x.edges is not None and n not in kinds)
    notice_oddities(of_file, of_reference, set(map(plain_name, guessed)))
    if blank_rows:
        notice(f"passed over {blank_rows:,} of the rows, which are wholly empty")
    results, level = [], _FALSE_ALARM_RATE / len(now)
    for name, profile in now.items():
        _notice_doubtful_kind(name, profile, before[name], name in kinds)
        result = {"column": name, **_compare(profile, before[name], pseudocount, base)}
        cells = side_by_side(profile.counts, before[name].counts)
        if name in few:
            cells = cells_on_shared_bins((profile, before[name]), (few[name], surveys[name]), bins)
        result["skipped"] += blank_rows
        result["p_value"] = p_value(as_if_independent(cells, profile, before[name]), level)
        result["more_than_chance"] = result["p_value"] < level
        results.append(result)
    _print(sorted(results, key=lambda x: (-x["excess"], -x["scores"]["js"], x["column"])), form)
    if fail_above is not None and (
        failed := [
            x["column"] for x in results if x["more_than_chance"] and x["excess"] > fail_above
        ]
    ):
        notice(f"the excess is above {fail_above:g} in {listed(failed)}")
        sys.exit(_EXIT_ON_DRIFT)
