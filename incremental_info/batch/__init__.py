"""Exact references on whole arrays, written from the definitions.

They share label encoding and counting with the engine, and no formula or running sum,
so that agreement between the two means something.
"""

from incremental_info.batch._clustering import (
    aci_score,
    adjusted_mutual_info_score,
    adjusted_rand_score,
    completeness_score,
    fowlkes_mallows_score,
    homogeneity_completeness_v_measure,
    homogeneity_score,
    matched_accuracy_score,
    mutual_info_score,
    normalized_mutual_info_score,
    pair_confusion_matrix,
    purity_score,
    q0_score,
    q2_score,
    rand_score,
    reduced_nmi_score,
    scores,
    v_measure_score,
    variation_of_info_score,
)
from incremental_info.batch._distributions import (
    cross_entropy,
    hellinger,
    js_divergence,
    kl_divergence,
    psi,
    total_variation,
)
from incremental_info.batch._entities import (
    bcubed_f1_score,
    bcubed_precision_score,
    bcubed_recall_score,
    grouping_accuracy_score,
    pair_f1_score,
    pair_precision_score,
    pair_recall_score,
)
from incremental_info.batch._features import feature_ami_score
from incremental_info.batch._loss import log_loss
from incremental_info.batch._pairwise import pairwise
from incremental_info.batch._subsets import best_subset
from incremental_info.batch._variables import (
    binary_entropy,
    conditional_entropy,
    conditional_mutual_info,
    differential_entropy,
    entropy,
    self_information,
)

__all__ = [
    "aci_score",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "bcubed_f1_score",
    "bcubed_precision_score",
    "bcubed_recall_score",
    "best_subset",
    "binary_entropy",
    "completeness_score",
    "conditional_entropy",
    "conditional_mutual_info",
    "cross_entropy",
    "differential_entropy",
    "entropy",
    "feature_ami_score",
    "fowlkes_mallows_score",
    "grouping_accuracy_score",
    "hellinger",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "js_divergence",
    "kl_divergence",
    "log_loss",
    "matched_accuracy_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "pair_f1_score",
    "pair_precision_score",
    "pair_recall_score",
    "pairwise",
    "psi",
    "purity_score",
    "q0_score",
    "q2_score",
    "rand_score",
    "reduced_nmi_score",
    "scores",
    "self_information",
    "total_variation",
    "v_measure_score",
    "variation_of_info_score",
]
