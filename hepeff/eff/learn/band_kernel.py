"""The most significant chain of empty parallelograms across an image, by dynamic programming."""

import numpy as np

from hepeff._arrays import Floats, Singles
from hepeff._jit import kernel

# Steeper bands are found with the axes exchanged.
STEEPEST = 2.0
# A gap with less evidence than this does not even bridge two others.
_LEAST_GAP = 2.0


@kernel
def best_chain(
    selected: Singles, evidence: Singles, slabs: int, slopes: int, penalty: float
) -> tuple[float, Floats]:
    """Return the chain's evidence, less a penalty for each link, and its links.

    The images have the shape (columns, bins), and are cut into `slabs` of whole columns. A gap is a
    run of bins without a selected event in a slab that has been sheared by some slope, and its
    evidence is the sum over those bins. Gaps of neighbouring slabs are linked if they touch. Each
    link is a row of its slab, its lower and upper edge at the slab's centre, and its rise over the
    slab, in bins.
    """
    bins, width = selected.shape[1], len(selected) // slabs
    margin = int(STEEPEST * width) + 1
    size = bins + 2 * margin
    # At each height of each border: the best chain that ends there, and its last link.
    scores = np.zeros((slabs + 1, size + 2 * margin))
    links = np.zeros((slabs + 1, size + 2 * margin, 4))
    found, worth = np.empty(size, np.float32), np.empty(size, np.float32)
    for slab in range(slabs):
        for step in range(slopes):
            slope = STEEPEST * (2 * step / (slopes - 1) - 1)
            found[:], worth[:] = 0.0, 0.0
            for column in range(width):
                start = margin - round(slope * (column - (width - 1) / 2))
                into_found, into_worth = found[start : start + bins], worth[start : start + bins]
                events, gains = selected[slab * width + column], evidence[slab * width + column]
                for k in range(bins):
                    into_found[k] += events[k]
                    into_worth[k] += gains[k]
            half = round(slope * width / 2)
            low, total = 0, 0.0
            for high in range(size + 1):
                if high < size and found[high] == 0:
                    total += worth[high]
                    continue
                if total > _LEAST_GAP:
                    entry = low + margin - half
                    for k in range(low + margin - half, high + margin - half):
                        if scores[slab, k] > scores[slab, entry]:
                            entry = k
                    score = scores[slab, entry] + total - penalty
                    for k in range(low + margin + half, high + margin + half):
                        if score > scores[slab + 1, k]:
                            scores[slab + 1, k] = score
                            link = links[slab + 1, k]
                            link[0], link[1] = low - margin, high - margin
                            link[2], link[3] = slope * width, entry
                low, total = high + 1, 0.0

    border, height = divmod(scores.argmax(), scores.shape[1])
    best, chain, count = scores[border, height], np.empty((slabs, 4)), 0
    while scores[border, height] > 0:
        count += 1
        link = links[border, height]
        chain[-count, 0], chain[-count, 1] = border - 1, link[0]
        chain[-count, 2], chain[-count, 3] = link[1], link[2]
        border, height = border - 1, int(link[3])
    return best, chain[slabs - count :]
