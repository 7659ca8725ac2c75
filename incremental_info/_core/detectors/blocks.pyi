from incremental_info._data.types import Array, Floats, Integers

LONGEST_BLOCK: int
FEWEST_REPEATS_IN_A_BLOCK: int

def score_blocks(
    cells: Integers, class_of: Integers, cluster_of: Integers
) -> tuple[Integers, Floats]: ...
def draw_by_weight(weights: Floats, sums: Floats) -> Array: ...
