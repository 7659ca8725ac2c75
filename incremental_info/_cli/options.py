"""The options that several commands share."""

import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import click

from incremental_info._bins import checked_bin_count
from incremental_info._cli.periods import Months, months_of
from incremental_info._core.measures.formulas import AVERAGES
from incremental_info._data.distributions import checked_pseudocount
from incremental_info._measures.registry import FEATURE_AMI, PAIR_MEASURES, SCORES, find_measures
from incremental_info._profiling.survey import KINDS
from incremental_info._reading.blocks import MISSING_WORDS, plain_name
from incremental_info._reading.guessing.times import PER_SECOND, TimeFormat
from incremental_info._sources.parts import parts_of
from incremental_info._windows import Fading, Sliding, Window, goes_by_time, length_of_text

Command = TypeVar("Command", bound=Callable[..., Any])


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def sliding_window(text: str) -> Sliding:
    size = length_of_text(text)
    if isinstance(size, float):
        raise ValueError(f"{text} is not a whole number of samples")
    return Sliding(size)


def names(text: str) -> list[str]:
    listed = list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not listed:
        raise ValueError("give one or more names, with commas between them")
    return listed


def _added_up(context: object, option: object, lists: Iterable[list[str]]) -> list[str] | None:
    return list(dict.fromkeys(name for each in lists for name in each)) or None


def name_list(
    flag: str, help: str, read: Callable[[str], list[str]] = names
) -> Callable[[Command], Command]:
    """An option whose lists add up when it is repeated."""
    return click.option(
        flag, type=read, multiple=True, callback=_added_up, metavar="A,B", help=help
    )


def _missing_words(context: object, option: object, lists: Sequence[str]) -> frozenset[str]:
    words = {word.strip() for text in lists for word in text.split(",")}
    return frozenset(words - {""}) if lists else MISSING_WORDS


def _each_once(context: object, option: object, given: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(given))


def _measures(text: str) -> list[str]:
    return [measure.name for measure in find_measures(SCORES, names(text.lower()))]


def measures_of_pairs(
    named: list[str] | None, *, has_labels: bool, has_features: bool
) -> list[str] | None:
    """`feature_ami` may be named, but comes with `--features` in any case."""
    if FEATURE_AMI.name in (named or ()) and not has_features:
        raise click.UsageError("feature_ami needs the model's inputs: name them with --features")
    if (others := [name for name in named or () if name != FEATURE_AMI.name]) and not has_labels:
        raise click.UsageError("--measures needs the true labels: name them with --true")
    return others or None


def bin_count(text: str) -> int:
    return checked_bin_count(int(text) if str(text).isdecimal() else text)


def threshold(text: str) -> float:
    if not 0 <= (number := float(text.replace(",", "."))) < math.inf:
        raise ValueError(f"{text} is not a number of 0 or more")
    return number


def chosen_kinds(flags: dict[str, Any], named: Sequence[str]) -> dict[str, str]:
    """`--as-labels` and `--as-numbers`, under the names that other options gave the columns."""
    spelled = {plain_name(name): name for name in named}
    kinds: dict[str, str] = {}
    for kind in KINDS:
        for name in flags[f"as_{kind}"] or []:
            own = name if name in named else spelled.setdefault(plain_name(name), name)
            if kinds.setdefault(own, kind) != kind:
                raise click.UsageError(f"{name!r} is in both --as-labels and --as-numbers")
    return kinds


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding; try cp1252 or utf-16") from None
    return name


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone; try UTC or Europe/Paris") from None


def time_format(flags: dict[str, Any]) -> TimeFormat:
    """Takes the options on how times are written out of the flags."""
    return TimeFormat(flags.pop("date_order"), flags.pop("time_unit"), flags.pop("timezone"))


def writable_path(text: str) -> Path:
    """Checked at the start, so that a long run does not end with nowhere to write."""
    path = Path(text)
    if path.exists() and not path.is_file():
        raise ValueError(f"{text} is not a regular file")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise ValueError(f"the folder {path.parent} does not exist, or cannot be written to")
    return path


def output_path(text: str, *, is_table: bool = False) -> Path:
    from incremental_info._state.lock import refuse_replacing

    refuse_replacing(path := writable_path(text), by_a_table=is_table)
    return path


def identity_of(path: str | Path) -> object:
    """The same for any two names of one file, and for standard input that is led in from it."""
    try:
        found = os.fstat(sys.stdin.fileno()) if path == "-" else os.stat(path)
    except (OSError, ValueError):
        return os.path.realpath(path)
    return found.st_dev, found.st_ino


def refuse_overwriting(
    inputs: Iterable[str | Path | None], outputs: Mapping[str, Path | None]
) -> None:
    """`outputs` are by option."""
    named = [Path(path) for path in inputs if path]
    files = (part.path for path in named for part in parts_of(str(path)))
    taken = {identity_of(path): "an input" for path in files}
    for option, path in outputs.items():
        if path and taken.setdefault(identity_of(path), option) != option:
            owner = taken[identity_of(path)]
            raise click.UsageError(
                f"{path} is {owner} as well as {option}: name another file to write"
            )
        if path and any(x.is_dir() and x.resolve() in path.resolve().parents for x in named):
            raise click.UsageError(f"{path} would become a part of an input: name another folder")


def choose_window(
    sliding: Sliding | Months | None, fading: Fading | None, time: str | None
) -> Window:
    if isinstance(sliding, Months):
        raise click.UsageError("a window of months needs score --every with as many: or give days")
    if sliding and fading:
        raise click.UsageError("give --window or --half-life, not both")
    if goes_by_time(sliding or fading) and not time:
        raise click.UsageError("a duration needs each row's time: name its column with --time")
    return sliding or fading


def check_details(interval: bool, explain: bool, window: Window, form: str) -> None:
    if interval and isinstance(window, Fading):
        raise click.UsageError("--interval needs whole counts: use --window, not --half-life")
    if explain and form == "csv":
        raise click.UsageError("--explain does not fit in one CSV: use --format json or table")


output_format = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "json", "csv"], False),
    default="table",
    help="How to print the results.",
)
encoding = click.option(
    "--encoding", type=_encoding, metavar="NAME", help="The text's encoding, if it is not UTF-8."
)
base = click.option(
    "--base",
    type=lambda text: math.e if text == "e" else float(text),
    default=math.e,
    metavar="B",
    help="The base of logarithms: 2 for bits. The default is nats.",
)
measure_options = together(
    base,
    click.option(
        "--beta",
        type=float,
        default=1.0,
        metavar="B",
        help="How much completeness counts in v_measure. The default is 1.",
    ),
    click.option(
        "--average-method",
        type=click.Choice(AVERAGES, False),
        default="arithmetic",
        help="How nmi and ami are normalised. The default is arithmetic.",
    ),
)
measures = together(
    name_list("--measures", ", ".join(PAIR_MEASURES) + ".", _measures), measure_options
)
weights_and_windows = together(
    click.option("--weight", metavar="COL", help="The column of weights."),
    click.option("--time", metavar="COL", help="The column of event times."),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"], False),
        help="Whether 01/02/2024 has the day or the month first.",
    ),
    click.option(
        "--time-unit",
        type=click.Choice(list(PER_SECOND), False),
        help="The unit of times that are numbers since 1970. The default is s.",
    ),
    click.option(
        "--timezone",
        type=_zone,
        metavar="NAME",
        help="The zone of times without an offset, as in Europe/Paris. The default is UTC.",
    ),
    click.option(
        "--window",
        "sliding",
        type=lambda text: months_of(text) or sliding_window(text),
        metavar="1000|5min",
        help="Count only the latest rows, or the latest period.",
    ),
    click.option(
        "--half-life",
        "fading",
        type=lambda text: Fading(length_of_text(text)),
        metavar="500|1h",
        help="Give older rows less weight: half as much after this many rows, or this long.",
    ),
)
kinds = together(
    name_list("--as-labels", "Columns of numbers to treat as categories."),
    name_list("--as-numbers", "Columns to treat as numbers in any case."),
)
pseudocount = click.option(
    "--pseudocount",
    type=lambda text: checked_pseudocount(float(text)),
    default=0.5,
    metavar="X",
    help="Added to every count, so that divergences stay finite. The default is 0.5.",
)
models = together(
    click.option(
        "--pred",
        required=True,
        multiple=True,
        callback=_each_once,
        metavar="COL",
        help="The column of predicted labels. Repeat it for challengers to the first.",
    ),
    click.option(
        "--by",
        multiple=True,
        callback=_each_once,
        metavar="COL",
        help="Score each value of this column apart. Repeat it to group by several.",
    ),
)
true = click.option("--true", metavar="COL", help="The column of true labels, if there are any.")
features = name_list(
    "--features", "The model's inputs, to judge it by without labels. Takes * and lists of numbers."
)
model_version = click.option(
    "--model-version", metavar="COL", help="Score each version of the model by its own clusters."
)
files = click.argument("files", metavar="FILE...", nargs=-1, required=True)
labels_apart = together(
    click.option("--labels", metavar="FILE", help="A separate file that holds the --true column."),
    click.option("--id", metavar="COL", help="The column that pairs the rows with --labels."),
)
text = click.option(
    "--text", metavar="COL", help="Each row's text, which gives the clusters words and examples."
)
noise = click.option(
    "--noise", multiple=True, metavar="LABEL", help="Leave out rows with this prediction."
)
missing = click.option(
    "--missing",
    multiple=True,
    callback=_missing_words,
    metavar="A,B",
    help="Unquoted words for a missing label or id. The default is NA,NULL,null,NaN,nan,\\N,?.",
)
details = together(
    click.option("--interval", is_flag=True, help="Add 95% intervals."),
    click.option(
        "--explain",
        is_flag=True,
        help="List the worst classes and clusters, and describe the clusters.",
    ),
)
save = click.option(
    "--save",
    type=lambda text: output_path(text, is_table=True),
    metavar="STATE",
    help="Save the final table.",
)
