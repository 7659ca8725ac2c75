"""The same scores from Spark, which does the counting; only each group's cells reach Python."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa

try:
    import pyspark
    from pyspark.sql import Column, DataFrame, types
    from pyspark.sql import functions as sql
except ModuleNotFoundError as error:
    raise ImportError("incremental_info.spark needs its extra: pip install '.[spark]'") from error

from incremental_info._core.base.arguments import END_SECOND, FIRST_SECOND
from incremental_info._data.columns import as_column, joined
from incremental_info._data.frames import check_feature_count
from incremental_info._data.mixed_column import NO_NUMBER, MixedColumn
from incremental_info._groups import Grouped
from incremental_info._keyed.cube import Cube
from incremental_info._measures.registry import PAIR_MEASURES, find_measures
from incremental_info._profiling.binner import Binner
from incremental_info._profiling.encoder import FEATURE_BINS, BinningRules
from incremental_info._reports.scoreboard import Scoreboard
from incremental_info._tables import Contingency

__all__ = ["contingency", "feature_ami", "scores"]

_NUMBERS = (types.NumericType, types.BooleanType)
# Bins are set on a sample of so many rows and values at most.
_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES = 200_000, 10**7


def _find(df: DataFrame, name: str) -> types.StructField:
    """Names match as Spark matches them, but a dot is never a path into a struct."""
    if not isinstance(name, str):
        raise TypeError(f"a column must be given by its name, not as {name!r}")
    fields = [field for field in df.schema if field.name == name]
    fields = fields or [field for field in df.schema if field.name.lower() == name.lower()]
    if len(fields) != 1:
        problem = "more than one column" if fields else "no column"
        raise ValueError(f"there is {problem} {name!r}; the columns are {df.columns}")
    return fields[0]


def _column(field: types.StructField) -> Column:
    return sql.col("`" + field.name.replace("`", "``") + "`")


def _label(df: DataFrame, name: str) -> Column:
    """Spark's NaN and null stay two cells, which the library then adds up as None."""
    field = _find(df, name)
    if not isinstance(field.dataType, types.AtomicType | types.NullType):
        kind = field.dataType.simpleString()
        raise TypeError(f"column {name!r} holds {kind}, not single labels: cast it to a string")
    return _column(field)


def _weight(df: DataFrame, name: str | None) -> Column:
    if name is None:
        return sql.lit(1)
    field = _find(df, name)
    if not isinstance(field.dataType, _NUMBERS):
        raise TypeError(f"the weights in {name!r} are {field.dataType.simpleString()}, not numbers")
    weight = _column(field).cast("double")
    # A sum would hide a negative weight, so each row's is checked where it is read.
    valid = (weight == 0) | weight.between(2.0**-64, 2.0**53)
    problem = sql.concat(
        sql.lit("a weight must be 0, or from 2**-64 to 2**53, not "),
        sql.coalesce(weight.cast("string"), sql.lit("null")),
    )
    return sql.when(valid, weight).otherwise(sql.raise_error(problem))


def _interval(length: str | timedelta) -> str:
    if isinstance(length, timedelta):
        return f"{length // timedelta(microseconds=1)} microseconds"
    if not isinstance(length, str):
        raise TypeError(f"a duration is a timedelta, or text such as '5 minutes', not {length!r}")
    return length


def _seconds(field: types.StructField) -> Column:
    """NaN is a missing time, as null is."""
    seconds = _column(field).cast("double")
    problem = sql.concat(
        sql.lit("the time "),
        seconds.cast("string"),
        sql.lit(" s is outside the years 1 to 9999: if it is in milliseconds, divide it by 1000"),
    )
    return (
        sql.when(seconds.isNull() | sql.isnan(seconds), None)
        .when((seconds >= FIRST_SECOND) & (seconds < END_SECOND), seconds)
        .otherwise(sql.raise_error(problem))
    )


def _time(df: DataFrame, name: str) -> Column:
    field = _find(df, name)
    if not isinstance(field.dataType, types.NumericType | types.DatetimeType | types.DateType):
        raise TypeError(
            f"the times in {name!r} are {field.dataType.simpleString()}: give timestamps or "
            "epoch seconds, as to_timestamp makes"
        )
    if isinstance(field.dataType, types.TimestampType):
        return _column(field)
    if isinstance(field.dataType, types.NumericType):
        return sql.timestamp_micros(sql.bround(_seconds(field) * 1e6).cast("long"))
    # Naive means UTC, whatever the session's zone.
    since = _column(field).cast("timestamp_ntz") - sql.expr("timestamp_ntz'1970-01-01 00:00:00'")
    return sql.timestamp_micros((since.cast("decimal(20,6)") * 1_000_000).cast("long"))


def _cells(rows: DataFrame, keys: Sequence[Column | str], weighted: bool) -> DataFrame:
    total = sql.sum("weight") if weighted else sql.count(sql.lit(1))
    return rows.groupBy(*keys, "true", "pred").agg(total.alias("weight"))


def _labelled(df: DataFrame, true: str, pred: str, weight: str | None) -> list[Column]:
    return [
        _label(df, true).alias("true"),
        _label(df, pred).alias("pred"),
        _weight(df, weight).alias("weight"),
    ]


def _arrow_function(kind: types.DataType, function: Callable[[pa.Array], pa.Array]) -> Any:
    if not hasattr(sql, "arrow_udf"):
        raise ImportError(f"this needs PySpark 4.1 or later, and it is {pyspark.__version__}")
    return sql.arrow_udf(kind)(function)


def _keys(
    df: DataFrame, by: str | Iterable[str] | None, taken: Sequence[str]
) -> tuple[list[str], list[Column], list[Column]]:
    """Names of our own for the groups, which cannot collide; the way to those, and the way back."""
    groups = [_find(df, name) for name in dict.fromkeys([by] if isinstance(by, str) else by or [])]
    if clash := {each.name.lower() for each in groups} & {*taken}:
        raise ValueError(f"the result has its own column {clash.pop()!r}: rename the one in by=")
    keys = {f"key{place}": group for place, group in enumerate(groups)}
    there = [_column(group).alias(key) for key, group in keys.items()]
    return list(keys), there, [sql.col(key).alias(group.name) for key, group in keys.items()]


def _score_groups(
    names: list[str], options: Mapping[str, Any], named: bool, groups: pa.Array
) -> pa.Array:
    """Runs on the executors: each group's list of cells becomes a struct of scores."""
    board = Scoreboard(names, options, None, lenient=not named)
    cells, tables = groups.flatten(), Grouped()
    owners = np.repeat(np.arange(len(groups)), np.asarray(groups.value_lengths()))
    tables.update_many(owners, *(cells.field(name) for name in ("true", "pred", "weight")))
    scores = {owner: values for owner, _, values in board.read_groups(tables)}
    rows = [scores.get(owner, {}) for owner in range(len(groups))]
    return pa.array(rows, pa.struct([(name, pa.float64()) for name in names]))


def scores(
    df: DataFrame,
    true: str,
    pred: str,
    measures: Iterable[str] | None = None,
    *,
    by: str | Iterable[str] | None = None,
    weight: str | None = None,
    time: str | None = None,
    window: str | timedelta | None = None,
    slide: str | timedelta | None = None,
    watermark: str | timedelta | None = None,
    base: float = math.e,
    beta: float = 1.0,
    average_method: str = "arithmetic",
) -> DataFrame:
    """A row for each group and window, with a column for each measure; batch or streaming.

    Costs Spark one `groupBy().count()` of the cells, and Python O(cells) for each group,
    whose cells must fit on one executor. A stream needs `time`, `window` and `watermark`,
    and append mode. A group without weight has null scores, as do the measures that need
    whole counts where these are fractional; asking for one of those by name then fails.

    >>> df = session.createDataFrame([(0, 0), (0, 0), (1, 1), (1, 2)], ["y", "c"])
    >>> scores(df, "y", "c", ["nmi"]).first()
    Row(nmi=0.8)
    """
    chosen = find_measures(PAIR_MEASURES, measures)
    names = list(dict.fromkeys(measure.name for measure in chosen))
    options = {"base": base, "beta": beta, "average_method": average_method}
    named = measures is not None
    Scoreboard(names, options, None)  # Refuses a bad option here, on the driver.
    if not names:
        raise ValueError("give at least one measure")
    if (time is None) != (window is None) or (window is None and (slide or watermark)):
        raise ValueError("time= and window= go together, and slide= and watermark= need both")
    if df.isStreaming and (window is None or watermark is None):
        raise ValueError("a stream needs time=, window= and watermark=, or no row is ever final")
    keys, columns, results = _keys(df, by, [*names, *(["window"] if window else [])])
    columns += _labelled(df, true, pred, weight)
    if time is None or window is None:
        cells = _cells(df.select(*columns), keys, weight is not None)
    else:
        rows = df.select(*columns, _time(df, time).alias("time"))
        if df.isStreaming and watermark is not None:
            rows = rows.withWatermark("time", _interval(watermark))
        periods = sql.window("time", _interval(window), _interval(slide or window))
        cells = _cells(rows, [periods, *keys], weight is not None)
        keys, results = ["window", *keys], [*results, sql.col("window")]

    def score(groups: pa.Array) -> pa.Array:
        return _score_groups(names, options, named, groups)

    lists = cells.groupBy(*keys).agg(
        sql.collect_list(sql.struct("true", "pred", "weight")).alias("cells")
    )
    kind = types.StructType([types.StructField(name, types.DoubleType()) for name in names])
    return lists.select(*results, sql.inline(sql.array(_arrow_function(kind, score)("cells"))))


def contingency(df: DataFrame, true: str, pred: str, *, weight: str | None = None) -> Contingency:
    """One table on the driver, for the cost of a `groupBy().count()` and O(cells) there.

    >>> df = session.createDataFrame([("a", 0), ("a", 0)], ["y", "c"])
    >>> contingency(df, "y", "c").cells()
    {('a', 0): 2.0}
    """
    if df.isStreaming:
        raise ValueError("a stream has no final table: use scores, or call this in foreachBatch")
    cells = _cells(df.select(*_labelled(df, true, pred, weight)), [], weight is not None).toArrow()
    table = Contingency()
    table.update_many(cells["true"], cells["pred"], cells["weight"])
    return table


def _elements(df: DataFrame, names: Iterable[str]) -> dict[str, Column]:
    """A list counts as its elements."""
    columns: dict[str, Column] = {}
    for name in names:
        lists, kind = _column(field := _find(df, name)), field.dataType
        if is_vector := type(kind).__name__ == "VectorUDT":
            from pyspark.ml.functions import vector_to_array

            lists = sql.when(lists.isNotNull(), vector_to_array(lists))
        if is_vector or isinstance(kind, types.ArrayType):
            size = df.agg(sql.max(sql.size(lists))).collect()[0][0] or 0
            columns |= {f"{name}[{at}]": sql.get(lists, at) for at in range(size)}
        else:
            columns[name] = _label(df, name)
    check_feature_count(len(columns))
    return columns


def _binned(column: Column, binner: Binner) -> Column:
    """As text, or null where it is missing."""
    if binner.edges is None:
        return column.cast("string")
    number, text = column.try_cast("double"), column.cast("string")
    edges = sql.array(*map(sql.lit, binner.edges.tolist()))
    place = sql.size(sql.filter(edges, lambda edge: edge <= number))
    is_missing = sql.lower(text).isin(*NO_NUMBER)
    return sql.when(is_missing, None).when(number.isNull(), text).otherwise(place.cast("string"))


def _feature_amis(features: list[int], groups: pa.Array) -> pa.Array:
    """Runs on the executors: each group's list of cells becomes its score."""
    cells, sizes = groups.flatten(), np.asarray(groups.value_lengths())
    names, values, pred = (as_column(cells.field(x)) for x in ("feature", "value", "pred"))
    cube = Cube.of_rows(joined([names, values]), pred, np.asarray(cells.field("weight"), float))
    owners = as_column(np.repeat(np.arange(len(groups)), sizes))
    amis = cube._replace(groups=owners).feature_amis(features)
    return pa.array([amis.get(owner) for owner in range(len(groups))], pa.float64())


def feature_ami(
    df: DataFrame, features: Iterable[str], pred: str, by: str | Iterable[str] = ()
) -> DataFrame:
    """A row for each group, with the column `feature_ami`. Not for streams.

    The bins are set on the driver, from a sample of 200,000 rows at most, and are the same for
    all groups. Spark then counts the cells, at the cost of a `groupBy().count()` of all values.

    >>> df = session.createDataFrame([("a", 0), ("a", 0), ("b", 1), ("b", 1)], ["site", "c"])
    >>> feature_ami(df, ["site"], "c").first()
    Row(feature_ami=1.0)
    """
    if df.isStreaming:
        raise ValueError("a stream has no quantiles for bins: call this in foreachBatch")
    if not (columns := _elements(df, [features] if isinstance(features, str) else features)):
        raise ValueError("give at least one feature")
    keys, own, results = _keys(df, by, ["feature_ami"])
    most = min(_MOST_SAMPLED_ROWS, _MOST_SAMPLED_VALUES // len(columns))
    sample = df.select(*(each.alias(f"x{at}") for at, each in enumerate(columns.values())))
    sample = sample.sample(fraction=min(1.0, most / max(1, df.count())), seed=0).toArrow()
    values, rules = [], BinningRules(FEATURE_BINS, {})
    for (name, column), seen in zip(columns.items(), sample.columns, strict=True):
        binner = rules.binner(name, MixedColumn.of(seen))
        values.append(_binned(column, binner) if binner else sql.lit(None).cast("string"))
    spread = sql.posexplode(sql.array(*values)).alias("feature", "value")
    rows = df.select(*own, _label(df, pred).alias("pred"), spread)
    cells = rows.groupBy(*keys, "feature", "value", "pred").agg(sql.count("*").alias("weight"))
    counts = cells.select("feature", "value").distinct().groupBy("feature").count()
    varied = [feature for feature, count in counts.collect() if count > 1]

    def score(groups: pa.Array) -> pa.Array:
        return _feature_amis(varied, groups)

    lists = cells.groupBy(*keys).agg(
        sql.collect_list(sql.struct("feature", "value", "pred", "weight")).alias("cells")
    )
    return lists.select(
        *results, _arrow_function(types.DoubleType(), score)("cells").alias("feature_ami")
    )
