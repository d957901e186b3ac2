"""Sharp cuts: where a sample ends although the placements of its decays go on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Flags, Singles
from hepeff.eff.laboratory.candidates import retuned
from hepeff.eff.laboratory.observables import Observable, Values
from hepeff.eff.laboratory.tuning import TUNING

# The factors by which the resolution in a cut is varied, in turn. They halve down to 2%.
STEPS = 2.0 ** (0.5 ** np.arange(6))


class Cut(NamedTuple):
    """A lower or an upper limit on an observable."""

    observable: Observable
    limit: float
    lower: bool

    @classmethod
    def at_end(cls, sample: Values, observable: Observable, lower: bool) -> "Cut":
        """The tightest cut that the whole sample passes."""
        values = sample[observable]
        return cls(observable, float(values.min() if lower else values.max()), lower)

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
    cuts = [Cut.at_end(sample, each, lower) for lower in (True, False) for each in observables]
    # One bit for each cut and each placement: it fails that cut, but none of those chosen.
    failing = np.array([np.packbits(~cut.passes(placed)) for cut in cuts])
    left, chosen = np.ones(placed.rows, bool), list[Cut]()
    while True:
        counts = np.bitwise_count(failing).sum(axis=1)
        best = int(np.argmax(counts))
        # The count estimates the events expected beyond the cut, and must be as large itself.
        expected = counts[best] * min(sample.rows / max(left.sum() - counts[best], 1), 1.0)
        if expected < TUNING.expected_beyond:
            return chosen
        chosen.append(_tightened(cuts[best], sample, placed, left))
        left &= chosen[-1].passes(placed)
        failing &= np.packbits(left)


def _tightened(cut: Cut, sample: Values, placed: Values, left: Flags) -> Cut:
    """Adjust a cut's resolution and threshold until it passes the fewest of the placements left."""
    for step in STEPS.tolist():
        others = [Cut.at_end(sample, each, cut.lower) for each in retuned(cut.observable, step)]
        cut = min([cut, *others], key=lambda each: np.count_nonzero(left & each.passes(placed)))
    return cut


def needed_cuts(cuts: Sequence[Cut], placed: Values, r: Singles, events: int) -> list[Cut]:
    """Drop the cuts that only end a tail which the smooth factors r have brought down already.

    `r` has one value for each placement, and the sample has so many `events`.
    """
    failing = np.array([~cut.passes(placed) for cut in cuts])
    failures, needed = failing.sum(axis=0), []
    for cut, fails in reversed(list(zip(cuts, failing, strict=True))):
        expected = events * r[fails & (failures == 1)].sum() / r[failures == 0].sum()
        if expected > TUNING.expected_beyond:
            needed.append(cut)
        else:
            failures -= fails
    return needed[::-1]
