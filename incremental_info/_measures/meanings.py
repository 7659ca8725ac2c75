"""What each score means, in one line for readers who do not know it."""

from incremental_info._measures.registry import Measure

_SHORT_NAMES = {"nmi": "NMI", "ami": "AMI", "ari": "ARI", "feature_ami": "Feature AMI"}


def short_name(measure: Measure) -> str:
    return _SHORT_NAMES.get(measure.name, measure.title)


MEANINGS = {
    "entropy_true": "How varied the true classes are.",
    "entropy_pred": "How evenly the rows spread over the clusters.",
    "joint_entropy": "How varied the (class, cluster) pairs are.",
    "entropy_true_given_pred": "How uncertain a row's class is once its cluster is known.",
    "entropy_pred_given_true": "How uncertain a row's cluster is once its class is known.",
    "mutual_info": "How much a row's cluster reveals about its class.",
    "nmi": "How well the clusters match the classes, from 0 to 1. Chance raises it.",
    "ami": "How well the clusters match the classes: 1 is perfect, and 0 is random.",
    "expected_mutual_info": "What random clusters of the same sizes would reveal.",
    "homogeneity": "1 if each cluster holds only one class.",
    "completeness": "1 if each class is all in one cluster.",
    "v_measure": "The harmonic mean of homogeneity and completeness.",
    "aci": "Another name for homogeneity.",
    "variation_of_info": "How far the clusters are from the classes: 0 if they are the same.",
    "normalized_vi": "The distance between the classes and the clusters, from 0 to 1.",
    "q0": "The cost per row of encoding the classes, given the clusters.",
    "q2": "Q0 rescaled so that 1 is best.",
    "rand": "The share of pairs of rows that are rightly together or rightly apart.",
    "ari": "Agreement on pairs of rows: 1 is perfect, and 0 is random.",
    "fowlkes_mallows": "The geometric mean of precision and recall on pairs of rows.",
    "purity": "The share of rows that are of their cluster's main class.",
    "matched_accuracy": "The share of rows that are right if each cluster stands for one class.",
    "reduced_nmi": "NMI less the cost of describing how clusters map to classes.",
    "pair_precision": "Of the pairs of rows in one cluster, the share that are of one class.",
    "pair_recall": "Of the pairs of rows of one class, the share that are in one cluster.",
    "pair_f1": "The harmonic mean of pairwise precision and recall.",
    "bcubed_precision": "How much of a row's cluster is of its class, on average.",
    "bcubed_recall": "How much of a row's class is in its cluster, on average.",
    "bcubed_f1": "The harmonic mean of B-cubed precision and recall.",
    "grouping_accuracy": "The share of rows whose cluster holds exactly the rows of their class.",
    "feature_ami": "How well the clusters separate the features. 0 means no better than random.",
}
