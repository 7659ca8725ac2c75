"""How often `drift` says "more than chance": where nothing changed, and where something did."""

from benchmarks.harness import row, table
from tests.helpers.chance_trials import kinds, share_of_yes


def run():
    sizes = [(20, 20), (20, 5000), (5000, 20), (100, 100), (2000, 2000), (16_000, 16_000)]
    header = (f"{now:,} against {before:,} rows" for now, before in sizes)
    table(
        "Said to differ at the level 1%: unchanged (2,000 runs) / changed (200)", "Column", *header
    )
    for name in kinds(0):
        cells = []
        for pair in sizes:
            test = *kinds(min(pair))[name], pair
            cells.append(
                f"{share_of_yes(*test, False, 2000):.1%} / {share_of_yes(*test, True, 200):.0%}"
            )
        row(name, *cells)
