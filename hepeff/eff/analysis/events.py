"""The events that an estimate sums over: their inputs, weights and regions, in batches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepeff._arrays import Flags, Floats, Ints
from hepeff.eff import objects, products
from hepeff.eff.analysis.estimate import ALL, Count
from hepeff.eff.checks.binning import Ranges, in_bins, inside
from hepeff.eff.columns import check_values, column, numbers
from hepeff.eff.model import Model
from hepeff.eff.prediction import ObjectPrediction, Prediction, Status
from hepeff.errors import InputError

# A region is a mask over the events, or ranges low <= column < high as `slices` gives them.
Regions = Mapping[str, ArrayLike | Ranges]
Functions = Mapping[str, NDArray[Any]]
# Only one batch has its variations in memory at a time.
BATCH = 16_384


def batches(size: int, batch: int = BATCH) -> Iterator[slice]:
    return (slice(start, start + batch) for start in range(0, size, batch))


class Summands:
    """What a sum runs over: events or, given the `counts` of their lists, the objects in them.

    Batches are slices of the events. The `daughters` give such names as ``decay.q2``.
    """

    def __init__(
        self, events: Any, size: int, counts: Ints | None = None, daughters: Sequence[str] = ()
    ) -> None:
        self._events, self.size, self._counts, self._daughters = events, size, counts, daughters
        self._starts = None if counts is None else np.r_[0, np.cumsum(counts)]

    def __len__(self) -> int:
        return self.size if self._starts is None else int(self._starts[-1])

    def rows(self, part: slice) -> slice:
        """The summands of these events."""
        if self._starts is None:
            return part
        return slice(*self._starts[np.minimum([part.start, part.stop], self.size)])

    def by_event(self, terms: Floats, part: slice) -> Floats:
        """Add up each event's terms: its objects come and go together."""
        if self._counts is None:
            return terms
        counts = self._counts[part]
        return in_bins(np.repeat(np.arange(len(counts)), counts), terms, len(counts))

    def column(self, values: Any, what: str) -> Floats:
        """One number for each summand, from one for each object, for each event, or for all."""
        if self._counts is not None and not np.isscalar(values):
            values = objects.for_each_object(values, self._counts, what)
        found = numbers(values, what)
        if len(found) not in (1, len(self)):
            msg = f"{what}: got {len(found)} values for {len(self)} events"
            raise InputError(msg)
        return np.broadcast_to(found, len(self))

    def named(self, name: str) -> Floats:
        return self.column(column(self._events, name, "the events", self._daughters), repr(name))

    def weights(self, weight: ArrayLike | None) -> Floats:
        """Checked; 1 if there are none."""
        if len(self) == 0:
            msg = "there are no events to sum over"
            raise InputError(msg)
        weights = self.column(1.0 if weight is None else weight, "the weight")
        check_values(weights, "given", "weight")
        return weights

    def flags(self, values: ArrayLike, what: str) -> Flags:
        found = self.column(values, what)
        if not (good := np.isin(found, (0, 1))).all():
            row = int(np.argmin(good))
            msg = f"{what} must be true or false, but is {found[row]:g} in row {row}"
            raise InputError(msg)
        return found != 0

    def masks(self, regions: Regions | None) -> Functions:
        """A mask for all summands, and then one for each region."""
        masks = {ALL: np.ones(len(self), bool)}
        for name, region in (regions or {}).items():
            if name == ALL:
                msg = f"the name {ALL!r} is taken by the sum over all events: rename that region"
                raise InputError(msg)
            if isinstance(region, Mapping):
                masks[name] = inside({key: self.named(key) for key in region}, region)
            else:
                masks[name] = self.flags(region, f"the region {name!r}")
        return masks


class Judge(Summands):
    """Also evaluates a model, with its variations, on a batch.

    With `product`, the summands are events even if they hold lists of objects. Each then has the
    product of its objects' efficiencies.
    """

    def __init__(self, model: Model, events: Any, product: bool = False) -> None:
        self.model, self._product = model, product
        self._inputs, lists = model.inputs(events)
        if product and lists is None:
            msg = "a product is over lists of objects, but the model's variables are no lists here"
            raise InputError(msg)
        size = self._inputs.shape[1] if lists is None else len(lists)
        self._lists, self._objects = lists, Summands(events, size, lists)
        super().__init__(events, size, None if product else lists, model.daughters or model.decay)

    def __call__(self, part: slice, *, cross_fit: bool) -> Prediction:
        inputs = self._inputs[:, self._objects.rows(part)]
        found = self.model.evaluate(inputs, variations=True, cross_fit=cross_fit)
        if self._lists is None or not self._product:
            return found
        return products.product(ObjectPrediction.of(found, self._lists[part]))


def stacked(functions: Functions, part: slice) -> Floats:
    """Shape (events, functions)."""
    return np.stack([values[part] for values in functions.values()], axis=1, dtype=np.float64)


def responses(found: Prediction) -> Floats:
    """Shape (events, 2 + variations): ε, its error if it is not measured, and each shift of it.

    All are zero for an event with a bad value.
    """
    unmeasured = found.eff_err * (found.status != Status.GOOD)
    values = np.column_stack([found.eff, unmeasured, found.variations - found.eff[:, None]])
    values[found.status == Status.BAD_VALUE] = 0.0
    return values


def count_statuses(status: NDArray[Any], weights: Floats) -> dict[Status, Count]:
    """Events of weight zero do not count. Refuse events of which the model knows none."""
    events, sums = (np.bincount(status, w, len(Status)) for w in (weights != 0, weights))
    if events.any() and not events[Status.GOOD] + events[Status.TOO_LOW]:
        msg = (
            "the model gives none of these events a weight: check that they have the units and "
            "the definitions of the samples that it was fitted to"
        )
        raise InputError(msg)
    return {each: Count(int(events[each]), float(sums[each])) for each in Status if events[each]}


def joined_counts(counts: Sequence[Mapping[Status, Count]]) -> dict[Status, Count]:
    found = {status: [each[status] for each in counts if status in each] for status in Status}
    return {
        status: Count(sum(part.events for part in parts), sum(part.weight for part in parts))
        for status, parts in found.items()
        if parts
    }
