"""Sharp cuts: where a sample ends although the placements of its decays go on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Singles
from hepeff.eff.laboratory.observables import Observable, Values

# A cut is kept if so many of the sample's events were to be expected beyond it. One is the mean
# without any cut, and the chance of 12 is below 1% for each of a thousand observables at once.
EXPECTED_BEYOND = 12.0
# The chance rises with the noise of the count, so the count itself must be as large.
FEWEST_REMOVED = 12


class Cut(NamedTuple):
    """A lower or an upper limit on an observable."""

    observable: Observable
    limit: float
    lower: bool

    def passes(self, values: Values) -> Flags:
        value = values[self.observable]
        return value >= self.limit if self.lower else value <= self.limit


def passing(cuts: Sequence[Cut], values: Values) -> Flags:
    """Which decays pass all the cuts."""
    passed = np.ones(values.rows, bool)
    for cut in cuts:
        passed &= cut.passes(values)
    return passed


def find_cuts(observables: Sequence[Observable], sample: Values, placed: Values) -> list[Cut]:
    """Choose, one by one, the end of the sample's range that removes the most placements.

    The extreme of N events lies within about 1/N of the true limit, so a sharp cut costs next to
    no variance. Ends that remove no more than a tail would are left to the smooth factors.
    """
    cuts = [Cut(each, float(sample[each].min()), True) for each in observables]
    cuts += [Cut(each, float(sample[each].max()), False) for each in observables]
    failing = np.array([np.packbits(~cut.passes(placed)) for cut in cuts])
    events, left = sample.rows, placed.rows
    chosen: list[Cut] = []
    while True:
        counts = np.bitwise_count(failing).sum(axis=1)
        best = int(np.argmax(counts))
        left -= int(counts[best])
        if counts[best] < max(FEWEST_REMOVED, EXPECTED_BEYOND * left / events):
            return chosen
        chosen.append(cuts[best])
        failing &= ~failing[best]


def needed_cuts(cuts: Sequence[Cut], placed: Values, r: Singles, events: int) -> list[Cut]:
    """Drop the cuts that only end a tail which the smooth factors r have brought down already."""
    failing = np.array([~cut.passes(placed) for cut in cuts])
    failures, needed = failing.sum(axis=0), []
    for cut, fails in reversed(list(zip(cuts, failing, strict=True))):
        if events * r[fails & (failures == 1)].sum() > EXPECTED_BEYOND * r[failures == 0].sum():
            needed.append(cut)
        else:
            failures -= fails
    return needed[::-1]
