"""The evaluation of boosted trees."""

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel


@kernel
def add_leaves(
    registers: Floats, features: Ints, thresholds: Floats, leaves: Floats, depth: int, total: Floats
) -> None:
    # Each level is taken for all events at once: independent steps keep the pipeline full.
    nodes = np.empty(len(total), np.uint64)
    one = np.uint64(1)
    for tree in range(len(leaves)):
        feature, threshold, leaf = features[tree], thresholds[tree], leaves[tree]
        for event in range(len(total)):
            nodes[event] = 0
        for _ in range(depth):
            for event in range(len(total)):
                node = nodes[event]
                right = registers[np.uint64(feature[node]), event] >= threshold[node]
                nodes[event] = node + node + one + np.uint64(right)
        for event in range(len(total)):
            total[event] += leaf[nodes[event] - np.uint64(len(feature))]
