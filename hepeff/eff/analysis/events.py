"""The events that an estimate sums over: their inputs, weights and regions, in batches."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepeff._arrays import Floats
from hepeff.eff import objects, products
from hepeff.eff.analysis.estimate import ALL, Count
from hepeff.eff.checks.binning import Ranges, inside
from hepeff.eff.columns import check_values, numbers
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


class Judge:
    """Evaluates a model, with its variations, on some of the events at a time.

    With `product`, an event that holds a list of objects gets the product of their efficiencies.
    """

    def __init__(self, model: Model, events: Any, product: bool = False) -> None:
        self.model = model
        self._inputs, self._counts = model.inputs(events)
        if self._counts is not None and not product:
            msg = (
                "these events hold lists of objects: ask for the `product` of each event's "
                "efficiencies, or flatten the lists to sum over objects"
            )
            raise InputError(msg)
        self._starts = None if self._counts is None else np.r_[0, np.cumsum(self._counts)]

    def __len__(self) -> int:
        return self._inputs.shape[1] if self._counts is None else len(self._counts)

    def __call__(self, part: slice, *, cross_fit: bool) -> Prediction:
        if self._counts is None or self._starts is None:
            return self.model.evaluate(self._inputs[:, part], variations=True, cross_fit=cross_fit)
        inputs = self._inputs[:, self._starts[part.start] : self._starts[min(part.stop, len(self))]]
        each = self.model.evaluate(inputs, variations=True, cross_fit=cross_fit)
        return products.product(ObjectPrediction.of(each, self._counts[part]))


def column(values: ArrayLike, size: int, what: str) -> Floats:
    """One number for each event; a single number holds for all."""
    found = numbers(values, what)
    if len(found) not in (1, size):
        msg = f"{what}: got {len(found)} values for {size} events"
        raise InputError(msg)
    return np.broadcast_to(found, size)


def own_weights(weight: ArrayLike | None, size: int) -> Floats:
    """The events' weights, checked; 1 if there are none."""
    if size == 0:
        msg = "there are no events to sum over"
        raise InputError(msg)
    weights = column(1.0 if weight is None else weight, size, "the weight")
    check_values(weights, "given", "weight")
    return weights


def named_columns(events: Any, names: Sequence[str], model: Model | None) -> Floats:
    """Shape (names, events); the model's daughters give such names as ``decay.q2``."""
    daughters = (model.daughters or model.decay) if model else ()
    found = (objects.column(events, name, "the events", daughters) for name in names)
    return np.array(
        [numbers(values, repr(name)) for name, values in zip(names, found, strict=True)]
    )


def region_masks(
    regions: Regions | None, events: Any, size: int, model: Model | None = None
) -> Functions:
    """A mask for all events, and then one for each region."""
    masks = {ALL: np.ones(size, bool)}
    for name, region in (regions or {}).items():
        if name == ALL:
            msg = f"the name {ALL!r} is taken by the sum over all events: give the region another"
            raise InputError(msg)
        if isinstance(region, Mapping):
            limited = named_columns(events, list(region), model)
            region = inside(dict(zip(region, limited, strict=True)), region)
        masks[name] = flags(region, size, f"the region {name!r}")
    return masks


def flags(values: ArrayLike, size: int, what: str) -> NDArray[np.bool_]:
    found = column(values, size, what)
    if not (good := np.isin(found, (0, 1))).all():
        row = int(np.argmin(good))
        msg = f"{what} must be true or false, but is {found[row]:g} in row {row}"
        raise InputError(msg)
    return found != 0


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
