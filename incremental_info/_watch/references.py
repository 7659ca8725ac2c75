"""`--reference`: what each watched column is compared with."""

from incremental_info._profiling.binner import Binner
from incremental_info._profiling.reference import BINS, ReferenceProfile
from incremental_info._reading.blocks import InputError, Notice, Request, listed
from incremental_info._reading.rows import Columns
from incremental_info._sources.profiles import fit_binners, profile_columns, rereadable


def read_references(
    path: str, columns: Columns, encoding: str | None, notice: Notice
) -> dict[str, ReferenceProfile]:
    """For those of the watched columns that the file has."""
    request, watched = Request([], others=True), [columns.pred, *columns.drift]
    with rereadable(path, encoding) as source:
        fitted = fit_binners(source.blocks(request), BINS)
        binners = {n: fitted[n] for n in watched if n in fitted} | {columns.pred: Binner()}
        profiles = profile_columns(source.blocks(request), binners, {})
        found = {
            n: ReferenceProfile(binners[n], {**p.counts}) for n, p in profiles.items() if p.counts
        }
        if not found:
            raise InputError(f"there are no values for {listed(watched)}")
    if absent := [name for name in watched if name not in found]:
        notice(f"{path} has no {listed(absent)}, so the stream's first window serves for that")
    return found
