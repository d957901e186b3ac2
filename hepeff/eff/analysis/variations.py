"""The few combinations of a model's variations that matter to a given set of results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from hist import Hist
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.eff.analysis.estimate import Estimate
from hepeff.eff.export.maps import EfficiencyMap
from hepeff.eff.histograms import weighted_histogram
from hepeff.eff.prediction import Prediction
from hepeff.errors import InputError

# An error that is 2% too small is far within what any error is known to.
SHARE = 0.98


@dataclass(frozen=True, eq=False)
class LeadingVariations:
    """Independent combinations of a model's variations, the most important first.

    Attributes
    ----------
    mixing
        Shape (few, variations), with orthonormal rows. ``mixing @ estimate.shifts`` are the shifts
        of an estimate under the combinations.
    shares
        For each result, the part of its error from the efficiency that the combinations carry.
    """

    mixing: Floats
    shares: Floats

    def __len__(self) -> int:
        return len(self.mixing)

    def check(self, variations: int) -> None:
        """Refuse to combine another number of variations."""
        if variations != self.mixing.shape[1]:
            msg = (
                f"these combine {self.mixing.shape[1]} variations, not {variations}: use the same "
                "model, and call it with variations=True"
            )
            raise InputError(msg)

    def __call__(self, prediction: Prediction) -> Floats:
        """The efficiency of each event under each combination, shape (events, few)."""
        self.check(prediction.variations.shape[1])
        eff = prediction.eff[:, None]
        return np.maximum(eff + (prediction.variations - eff) @ self.mixing.T, 0.0)


def varied_maps(binned: EfficiencyMap, leading: LeadingVariations | None = None) -> list[Hist[Any]]:
    """A binned map under each of a few independent variations, for repeating a fit.

    By default they are the combinations that carry the error of every bin. The `leading` ones of
    your final results are fewer.
    """
    shifts = binned.shifts.reshape(-1, binned.shifts.shape[-1]).T
    leading = leading_variations(shifts) if leading is None else leading
    leading.check(len(shifts))
    central = binned.eff.values()
    varied = (central + shift.reshape(central.shape) for shift in leading.mixing @ shifts)
    return [weighted_histogram(binned.eff.axes, np.maximum(x, 0.0), 0 * central) for x in varied]


def leading_variations(*results: Estimate | ArrayLike, share: float = SHARE) -> LeadingVariations:
    """The fewest principal components that carry this `share` of the error of every result.

    The results come from one model. Each is an `Estimate`, or the shifts of your own quantities
    under each variation, with shape (variations, quantities). Give the final results, such as
    fitted parameters: a difference of two quantities may need a combination that neither does.
    """
    if not results or not 0 < share <= 1:
        msg = f"give one or more results, and a share above 0 and at most 1, not {share:g}"
        raise InputError(msg)
    parts = [r.shifts if isinstance(r, Estimate) else np.asarray(r, np.float64) for r in results]
    if len({len(part) for part in parts}) > 1:
        msg = (
            f"the results have {[len(part) for part in parts]} variations: take all from one model"
        )
        raise InputError(msg)
    shifts = np.column_stack(parts)
    errors = np.linalg.norm(shifts, axis=0)
    # In units of its own error, each result counts alike.
    scaled = shifts / np.where(errors > 0, errors, 1.0)
    components = np.linalg.svd(scaled, full_matrices=False)[0].T
    carried = np.cumsum(np.vstack([errors == 0, (components @ scaled) ** 2]), axis=0) ** 0.5
    count = min(int(np.sum(carried.min(axis=1) < share - 1e-12)), len(components))
    return LeadingVariations(components[:count], np.minimum(carried[count], 1.0))
