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
    mutual_info_score,
    normalized_mutual_info_score,
    pair_confusion_matrix,
    purity_score,
    q0_score,
    q2_score,
    rand_score,
    scores,
    v_measure_score,
    variation_of_info_score,
)

__all__ = [
    "aci_score",
    "adjusted_mutual_info_score",
    "adjusted_rand_score",
    "completeness_score",
    "fowlkes_mallows_score",
    "homogeneity_completeness_v_measure",
    "homogeneity_score",
    "mutual_info_score",
    "normalized_mutual_info_score",
    "pair_confusion_matrix",
    "purity_score",
    "q0_score",
    "q2_score",
    "rand_score",
    "scores",
    "v_measure_score",
    "variation_of_info_score",
]
