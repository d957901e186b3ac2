"""What a model returns."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import awkward as ak
import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepeff._arrays import Floats, Ints
from hepeff.eff.notebook import html_table
from hepeff.eff.objects import for_each_object
from hepeff.errors import InputError

_BY_EVENT = ("eff", "eff_err", "weight", "status", "score", "variations")


class Status(IntEnum):
    """Why an event has no weight."""

    GOOD = 0
    #: An input is NaN, infinite or a placeholder such as −999.
    BAD_VALUE = 1
    #: The event lies outside the range of the training samples.
    OUTSIDE = 2
    #: The efficiency is zero, or so far below its mean that no weight can recover the events.
    TOO_LOW = 3
    #: The signed weights of the original sample add up to nothing around the event.
    UNDETERMINED = 4


@dataclass(frozen=True, repr=False)
class Prediction:
    """The efficiency of each event.

    Attributes
    ----------
    eff, eff_err
        The efficiency and its uncertainty; NaN for `Status.BAD_VALUE`. Outside the training
        range, the value at the nearest edge with an uncertainty of 100% or more.
    weight
        1 / `eff`, without the event's own weight; 0 unless the status is 0.
    status
        The values of `Status`.
    score
        The classifier's output, of which the efficiency is a function.
    interval
        Shape (2, events): the 68% interval, which for an absolute efficiency lies within [0, 1].
    variations
        Shape (events, variations), with no columns unless they were asked for: the efficiency
        moved by one standard deviation along each of a set of independent directions. Repeat an
        analysis with each, and add the shifts of its result in quadrature.
    model
        The model's `identity`. Predictions that have the same one share their variations.
    """

    eff: Floats
    eff_err: Floats
    weight: Floats
    status: NDArray[np.int32]
    score: Floats
    interval: Floats
    variations: Floats
    model: str = ""

    @classmethod
    def empty(cls, size: int, variations: int, model: str = "") -> Self:
        eff, eff_err, weight, score = np.empty((4, size))
        status, interval = np.empty(size, np.int32), np.empty((2, size))
        return cls(
            eff, eff_err, weight, status, score, interval, np.empty((size, variations)), model
        )

    def fill(self, rows: slice, block: Self) -> None:
        """Copy the first events of a block to these rows."""
        count = rows.stop - rows.start
        for name in _BY_EVENT:
            getattr(self, name)[rows] = getattr(block, name)[:count]
        self.interval[:, rows] = block.interval[:, :count]

    def total(self, weights: ArrayLike = 1.0) -> tuple[float, float]:
        """Return the corrected yield, Σ weights / eff, and its uncertainty from the efficiency.

        A mask as `weights` gives the yield in a region. The statistical error of these events
        themselves, the root of Σ (weights / eff)², is not included.
        """
        if self.variations.shape[1] == 0:
            msg = "the uncertainty of a yield needs model(events, variations=True)"
            raise InputError(msg)
        good = self.status == Status.GOOD
        corrected = (np.asarray(weights) * self.weight)[good]
        shifts = corrected @ (self.variations[good] * self.weight[good, None] - 1)
        return float(corrected.sum()), float(np.sqrt(shifts @ shifts))

    def _facts(self) -> dict[str, int]:
        counts = np.bincount(self.status, minlength=len(Status))
        return {status.name.lower(): int(counts[status]) for status in Status if counts[status]}

    def __repr__(self) -> str:
        return f"Prediction({', '.join(f'{k}={v}' for k, v in self._facts().items())})"

    def _repr_html_(self) -> str:
        return html_table(f"Efficiency of {len(self.eff)} events", self._facts())


@dataclass(frozen=True, repr=False)
class ObjectPrediction(Prediction):
    """The efficiency of each object: every array has a list for each event, as the input had.

    `flat` holds the same for all objects one after another, and `counts` the lengths of the lists.
    `product` multiplies the efficiencies in each event.
    """

    flat: Prediction = field(kw_only=True)
    counts: Ints = field(kw_only=True)

    @classmethod
    def of(cls, flat: Prediction, counts: Ints) -> Self:
        lists = {name: ak.unflatten(getattr(flat, name), counts) for name in _BY_EVENT}
        ends = [ak.unflatten(end, counts)[None] for end in flat.interval]
        return cls(
            **lists, interval=ak.concatenate(ends), model=flat.model, flat=flat, counts=counts
        )

    def total(self, weights: ArrayLike = 1.0) -> tuple[float, float]:
        """The corrected number of objects; `weights` are for each event or each object."""
        each = weights if np.isscalar(weights) else for_each_object(weights, self.counts, "weights")
        return self.flat.total(each)

    def _facts(self) -> dict[str, int]:
        return self.flat._facts()
