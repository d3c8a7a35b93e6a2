import numpy as np


def cmc_curve(ranks, length):
    """The share of mates within rank 1, 2, ... `length`: the oracle for the report's curve."""
    return np.searchsorted(np.sort(ranks), np.arange(1, length + 1), side="right") / len(ranks)
