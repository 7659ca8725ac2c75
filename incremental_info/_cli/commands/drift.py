"""`incremental-info drift`."""

import re
from typing import Any

import click

from incremental_info import batch
from incremental_info._cli import options
from incremental_info._cli.notices import notice_text_among_numbers
from incremental_info._cli.output import notice, print_csv, print_json, print_table
from incremental_info._measures import DIVERGENCES
from incremental_info._profiling.binner import FEW_VALUES, Binner
from incremental_info._profiling.comparing import moved_most, p_value
from incremental_info._profiling.survey import POOLED, Profile
from incremental_info._reading.blocks import InputError, Request, listed, shown
from incremental_info._reading.lookalikes import Lookalikes
from incremental_info._reports.text import printable
from incremental_info._sources.files import naming, open_input, read_blocks
from incremental_info._sources.profiles import (
    fit_binners,
    profile_columns,
    rereadable,
)

# The chance of calling any column changed when none is.
_FALSE_ALARM_RATE = 0.01
_BATCH_NAMES = {"kl": "kl_divergence", "js": "js_divergence"}


def _compare(now: Profile, before: Profile, pseudocount: float, base: float) -> dict[str, Any]:
    p, q, rows, reference_rows = now.counts, before.counts, now.rows, before.rows
    return {
        "rows": rows,
        "skipped": now.skipped,
        "reference_rows": reference_rows,
        "scores": {
            name: getattr(batch, _BATCH_NAMES.get(name, name))(
                p, q, pseudocount=pseudocount, **({"base": base} if measure.option else {})
            )
            for name, measure in DIVERGENCES.items()
        },
        "unseen": sum(count for x, count in p.items() if x not in q) / rows,
        "p_value": p_value(p, q),
        "moved": moved_most(p, q),
    }


def _obstacle(now: Profile | None, before: Profile, binner: Binner, named: bool) -> str | None:
    if now is None:
        return "only the reference has it"
    if not (now.counts and before.counts):
        return "it is empty in " + ("the reference" if now.counts else "the file")
    unique = POOLED in before.counts or len(before.counts) > max(20, 0.9 * before.rows)
    if not named and (binner.counts_up or (unique and not binner.bins)):
        return "it hardly repeats a value, like an id or a time; name it in --columns to keep it"
    return None


def _notice_oddities(name: str, now: Profile, before: Profile, binner: Binner) -> None:
    if not binner.bins:
        Lookalikes(name, notice).see([*before.counts, *now.counts])
    texts = [x for x in {**before.counts, **now.counts} if x not in binner.bin_names]
    numbers = [x for x in texts if re.fullmatch(r"[+-]?\d+[.,]\d+", str(x))]
    if binner.bins and texts:
        notice_text_among_numbers(name, texts)
    elif not binner.bins and len(numbers) > FEW_VALUES:
        notice(
            f"column {shown(name)} is mostly text in the reference, so its numbers are not binned"
        )
    empty = [side.skipped / (side.skipped + side.rows) for side in (now, before)]
    if abs(empty[0] - empty[1]) > 0.01:
        notice(
            f"column {shown(name)} is empty in {empty[0]:.0%} of the file's rows and "
            f"{empty[1]:.0%} of the reference's, which the scores leave out"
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
            ["column", "js", "psi", "more than chance", "moved most"],
            [
                [
                    result["column"],
                    result["scores"]["js"],
                    result["scores"]["psi"],
                    f"{'yes' if result['more_than_chance'] else 'no'} (p {result['p_value']:.1g})",
                    _movers(result, 2),
                ]
                for result in results
            ],
        )


@click.command()
@click.argument("file")
@click.option("--reference", required=True, metavar="FILE", help="The file to compare with.")
@click.option("--columns", type=options.names, metavar="A,B", help="By default, all of them.")
@options.pseudocount
@click.option(
    "--bins",
    type=options.bin_count,
    default=10,
    metavar="N",
    help="For numeric columns, at the reference's quantiles. The default is 10.",
)
@options.base
@options.output_format
@options.encoding
def drift(
    file: str,
    reference: str,
    columns: list[str] | None,
    pseudocount: float,
    bins: int,
    base: float,
    form: str,
    encoding: str | None,
) -> None:
    """Rank the columns of FILE by how far they have moved from a reference."""
    if file == reference == "-":
        raise click.UsageError("only one of the two files can be standard input")
    request = Request(columns or [], others=not columns)
    with rereadable(reference, encoding) as source:
        binners = fit_binners(source.blocks(request), bins)
        before = profile_columns(source.blocks(request), binners, {})
        if not any(profile.counts for profile in before.values()):
            raise InputError("there are no values to compare with")
    with naming(file), open_input(file) as stream:
        now = profile_columns(read_blocks(stream, request, encoding), binners, before)
        if not now:
            raise InputError(f"there are no rows with any of the columns {listed(binners)}")

    results = []
    for name, binner in binners.items():
        if obstacle := _obstacle(now.get(name), before[name], binner, bool(columns)):
            notice(f"left out column {shown(name)}, as {obstacle}")
            continue
        _notice_oddities(name, now[name], before[name], binner)
        comparison = _compare(now[name], before[name], pseudocount, base)
        results.append({"column": name, "numeric": binner.bins is not None, **comparison})
    if not results:
        raise click.ClickException("no column is left to compare")
    for result in results:
        result["more_than_chance"] = result["p_value"] * len(results) < _FALSE_ALARM_RATE
    _print(sorted(results, key=lambda result: (-result["scores"]["js"], result["column"])), form)
