"""The compiled engine: everything that runs once for each sample."""

from importlib.util import find_spec

if find_spec(f"{__name__}.tables.table") is None:
    raise ImportError(
        "The compiled core of incremental_info is missing. In a checkout, build it with "
        "`make build` or `pip install -e .`; to use an installed copy, run from another folder."
    )
