"""Every measure's formula, as a stateless reader of a table's sums.

The helpers give N times a quantity, in nats; sums are subtracted while still exact.
"""

cimport cython
from libc.math cimport sqrt

from ..base.fixed cimport Fixed, from_term, is_zero, minus, to_double
from ..base.nlogn cimport n_log_n
from ..tables.readers cimport refuse_fractions
from ..tables.table cimport CLASS_CODES, CLUSTER_CODES, Reader, Table
from .bcubed cimport bcubed_sum
from .column_maxima cimport peak_weight
from .exact_groups cimport exactly_grouped_weight
from .expected_mi cimport expected_information
from .model_cost cimport code_length
from .pair_counts cimport PairCounts, count_pairs

ctypedef double (*Function)(Table table, double option) except? -1

AVERAGES = ("min", "geometric", "arithmetic", "max")


cdef struct Information:
    double true
    double pred
    double shared


cdef inline double gap(Fixed larger, Fixed smaller) noexcept:
    return max(0.0, to_double(minus(larger, smaller)))


# Several measures of one table would each take the same logarithm.
cdef Fixed last_total, last_total_sum


cdef inline Fixed total_sum(Table table) noexcept:
    global last_total, last_total_sum
    if not is_zero(minus(table.weight, last_total)):
        last_total, last_total_sum = table.weight, from_term(n_log_n(table.weight))
    return last_total_sum


cdef inline double per_sample(Table table, double amount) noexcept:
    return 0 if is_zero(table.weight) else amount / to_double(table.weight)


cdef inline Information information(Table table) noexcept:
    cdef Fixed everything = total_sum(table)
    cdef Fixed true = minus(everything, table.row_sum)
    cdef Information result
    result.true = max(0.0, to_double(true))
    result.pred = gap(everything, table.column_sum)
    result.shared = min(
        gap(true, minus(table.column_sum, table.pair_sum)), result.true, result.pred
    )
    return result


cdef inline double share(double part, double whole) noexcept:
    return part / whole if whole > 0 else 1


cdef inline bint same_partition(Table table) noexcept:
    return table.pairs.used == <size_t>table.rows.live == <size_t>table.columns.live


cdef inline double average(Information found, double method) noexcept:
    # `method` is a position in AVERAGES.
    if method == 2:
        return (found.true + found.pred) / 2
    if method == 1:
        return sqrt(found.true * found.pred)
    return min(found.true, found.pred) if method == 0 else max(found.true, found.pred)


cdef inline double disagreement(Table table) noexcept:
    return gap(table.column_sum, table.pair_sum) + gap(table.row_sum, table.pair_sum)


cdef double entropy_true(Table table, double _) except? -1:
    return per_sample(table, gap(total_sum(table), table.row_sum))


cdef double entropy_pred(Table table, double _) except? -1:
    return per_sample(table, gap(total_sum(table), table.column_sum))


cdef double joint_entropy(Table table, double _) except? -1:
    return per_sample(table, gap(total_sum(table), table.pair_sum))


cdef double entropy_true_given_pred(Table table, double _) except? -1:
    return per_sample(table, min(gap(table.column_sum, table.pair_sum), information(table).true))


cdef double entropy_pred_given_true(Table table, double _) except? -1:
    return per_sample(table, min(gap(table.row_sum, table.pair_sum), information(table).pred))


cdef double mutual_info(Table table, double _) except? -1:
    return per_sample(table, information(table).shared)


cdef double nmi(Table table, double method) except? -1:
    if same_partition(table):
        return 1
    cdef Information found = information(table)
    return min(1.0, found.shared / average(found, method)) if found.shared > 0 else 0


cdef double expected_mutual_info(Table table, double _) except? -1:
    return per_sample(table, expected_information(table))


cdef double ami(Table table, double method) except? -1:
    if same_partition(table):
        return 1
    # With one group, or none but singletons, every permutation scores the same.
    if min(table.rows.live, table.columns.live) == 1:
        return 0
    if max(table.rows.live, table.columns.live) == table.weight.whole:
        return 0
    cdef Information found = information(table)
    cdef double chance = expected_information(table)
    cdef double headroom = average(found, method) - chance
    return min(1.0, (found.shared - chance) / headroom) if headroom > 0 else 0


cdef double homogeneity(Table table, double _) except? -1:
    cdef Information found = information(table)
    return share(found.shared, found.true)


cdef double completeness(Table table, double _) except? -1:
    cdef Information found = information(table)
    return share(found.shared, found.pred)


cdef double v_measure(Table table, double beta) except? -1:
    cdef Information found = information(table)
    cdef double h = share(found.shared, found.true), c = share(found.shared, found.pred)
    return min(1.0, (1 + beta) * h * c / (beta * h + c)) if beta * h + c > 0 else 0


cdef double variation_of_info(Table table, double _) except? -1:
    return per_sample(table, disagreement(table))


cdef double normalized_vi(Table table, double _) except? -1:
    cdef double joint = gap(total_sum(table), table.pair_sum)
    return min(1.0, disagreement(table) / joint) if joint > 0 else 0


cdef inline double description_length(Table table) except -1:
    return gap(table.column_sum, table.pair_sum) + code_length(table, CLUSTER_CODES)


cdef double q0(Table table, double _) except? -1:
    return per_sample(table, description_length(table)) if table.rows.live > 1 else 0


cdef double q2(Table table, double _) except? -1:
    if table.rows.live <= 1:
        return 1
    return min(1.0, code_length(table, CLASS_CODES) / description_length(table))


cdef double rand(Table table, double _) except? -1:
    cdef PairCounts pairs
    count_pairs(table, &pairs)
    cdef double agreeing = pairs.both + pairs.neither
    return share(agreeing, agreeing + (pairs.only_true + pairs.only_pred))


cdef double ari(Table table, double _) except? -1:
    cdef PairCounts pairs
    count_pairs(table, &pairs)
    if pairs.only_true == 0 and pairs.only_pred == 0:
        return 1
    cdef double excess = 2 * (pairs.both * pairs.neither - pairs.only_true * pairs.only_pred)
    cdef double most = (
        (pairs.both + pairs.only_true) * (pairs.only_true + pairs.neither)
        + (pairs.both + pairs.only_pred) * (pairs.only_pred + pairs.neither)
    )
    return min(1.0, max(-0.5, excess / most))


cdef double fowlkes_mallows(Table table, double _) except? -1:
    cdef PairCounts pairs
    count_pairs(table, &pairs)
    if pairs.both == 0:
        return 0
    return pairs.both / sqrt((pairs.both + pairs.only_true) * (pairs.both + pairs.only_pred))


cdef double purity(Table table, double _) except? -1:
    return min(1.0, share(peak_weight(table), to_double(table.weight)))


cdef double pair_precision(Table table, double _) except? -1:
    cdef PairCounts pairs
    count_pairs(table, &pairs)
    return share(pairs.both, pairs.both + pairs.only_pred)


cdef double pair_recall(Table table, double _) except? -1:
    cdef PairCounts pairs
    count_pairs(table, &pairs)
    return share(pairs.both, pairs.both + pairs.only_true)


cdef double pair_f1(Table table, double _) except? -1:
    cdef PairCounts pairs
    count_pairs(table, &pairs)
    return share(2 * pairs.both, 2 * pairs.both + (pairs.only_true + pairs.only_pred))


cdef double bcubed_precision(Table table, double _) except? -1:
    if table.pairs.used == <size_t>table.columns.live:
        return 1
    return min(1.0, per_sample(table, bcubed_sum(table, True)))


cdef double bcubed_recall(Table table, double _) except? -1:
    if table.pairs.used == <size_t>table.rows.live:
        return 1
    return min(1.0, per_sample(table, bcubed_sum(table, False)))


cdef double bcubed_f1(Table table, double _) except? -1:
    cdef double precision = bcubed_precision(table, 0), recall = bcubed_recall(table, 0)
    return 2 * precision * recall / (precision + recall) if precision + recall > 0 else 0


cdef double grouping_accuracy(Table table, double _) except? -1:
    return share(exactly_grouped_weight(table), to_double(table.weight))


cdef dict FUNCTIONS = {
    "entropy": <size_t>&entropy_true,
    "entropy_true": <size_t>&entropy_true,
    "entropy_pred": <size_t>&entropy_pred,
    "joint_entropy": <size_t>&joint_entropy,
    "entropy_true_given_pred": <size_t>&entropy_true_given_pred,
    "entropy_pred_given_true": <size_t>&entropy_pred_given_true,
    "mutual_info": <size_t>&mutual_info,
    "nmi": <size_t>&nmi,
    "ami": <size_t>&ami,
    "expected_mutual_info": <size_t>&expected_mutual_info,
    "homogeneity": <size_t>&homogeneity,
    "completeness": <size_t>&completeness,
    "v_measure": <size_t>&v_measure,
    "aci": <size_t>&homogeneity,
    "variation_of_info": <size_t>&variation_of_info,
    "normalized_vi": <size_t>&normalized_vi,
    "q0": <size_t>&q0,
    "q2": <size_t>&q2,
    "rand": <size_t>&rand,
    "ari": <size_t>&ari,
    "fowlkes_mallows": <size_t>&fowlkes_mallows,
    "purity": <size_t>&purity,
    "pair_precision": <size_t>&pair_precision,
    "pair_recall": <size_t>&pair_recall,
    "pair_f1": <size_t>&pair_f1,
    "bcubed_precision": <size_t>&bcubed_precision,
    "bcubed_recall": <size_t>&bcubed_recall,
    "bcubed_f1": <size_t>&bcubed_f1,
    "grouping_accuracy": <size_t>&grouping_accuracy,
}


@cython.final
cdef class Formula(Reader):
    """One of the functions above, with its option and the nats in its unit."""

    cdef Function function
    cdef double option
    cdef double unit
    cdef readonly str name
    cdef readonly bint needs_whole

    def __init__(self, str name, double option, double unit, bint needs_whole):
        self.function = <Function><size_t>FUNCTIONS[name]
        self.name = name
        self.option = option
        self.unit = unit
        self.needs_whole = needs_whole

    cdef double read(self, Table table) except? -1:
        if self.needs_whole and not table._is_whole():
            refuse_fractions(self.name)
        cdef double value = self.function(table, self.option)
        return value if self.unit == 1 else value / self.unit
