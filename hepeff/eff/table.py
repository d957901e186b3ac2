"""The original and the selected sample as one table, whichever way the caller holds them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hepeff._arrays import Floats, Ints
from hepeff.eff.columns import check_values, input_names, input_rows, numbers
from hepeff.eff.folds import hash_events, hash_rows, identifies_events
from hepeff.eff.statistics import bin_sums
from hepeff.errors import InputError
from hepeff.kinematics import mass

FEWEST_EVENTS = 10


@dataclass(frozen=True)
class Sample:
    """One sample as the caller gave it."""

    name: str
    events: Any
    weight: ArrayLike | None
    ids: ArrayLike | None


@dataclass(frozen=True)
class Table:
    """One row for each distinct event, with its weight in either sample.

    Attributes
    ----------
    inputs
        Shape (inputs, rows).
    total, passed
        The weights in the original and the selected sample; zero where the event is absent.
    binomial
        Whether the selected events are a subset of the original ones, with the same weights.
    ids
        A hash of the caller's event id for each row, or 0 where there is none.
    """

    inputs: Floats
    total: Floats
    passed: Floats
    binomial: bool
    ids: NDArray[np.uint64]

    def __len__(self) -> int:
        return len(self.total)

    def digest(self, inputs: int) -> str:
        """Identifies the events, their order and their ids, from the first `inputs` rows."""
        return hashlib.sha256((hash_events(self.inputs[:inputs]) ^ self.ids).tobytes()).hexdigest()

    def take(self, rows: NDArray[Any]) -> Self:
        return replace(
            self,
            inputs=self.inputs[:, rows],
            total=self.total[rows],
            passed=self.passed[rows],
            ids=self.ids[rows],
        )


def effective_count(weights: Floats) -> float:
    """The number of unweighted events with the same relative error."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def build_table(
    original: Sample,
    selected: Sample,
    passed: ArrayLike | None,
    variables: Sequence[str],
    decay: Sequence[str],
    spectators: Sequence[str] = (),
) -> Table:
    """Check the samples and join them. Rows that are the same event become one row.

    The inputs are the variables, the daughters' four-momenta and then the spectators.
    """
    if (selected.events is None) == (passed is None):
        msg = "give either a selected sample or `passed`, which marks it among the original events"
        raise InputError(msg)
    own = len(variables) + 4 * len(decay)
    inputs, total, ids = _read(original, variables, decay, spectators)
    if passed is None:
        more_inputs, weight, more_ids = _read(selected, variables, decay, spectators)
        _check_units(inputs[:own], more_inputs[:own], variables, decay)
        table = Table(
            np.concatenate([inputs, more_inputs], axis=1),
            np.concatenate([total, np.zeros_like(weight)]),
            np.concatenate([np.zeros_like(total), weight]),
            binomial=False,
            ids=np.concatenate([ids, more_ids]),
        )
    else:
        chosen = _flags(passed, len(total))
        weight = total if selected.weight is None else _weights(selected, len(total), chosen)
        table = Table(inputs, total, weight * chosen, False, ids)
    table = _merge_repeats(table, own)
    _check_sums(table)
    return _recognise_subset(table, rescale=passed is None)


def check_generated(generated: float | None, table: Table, passed: ArrayLike | None) -> None:
    """Refuse a generated count that cannot belong to these samples."""
    if generated is not None and passed is not None:
        msg = "the generated count goes with a selected sample; with `passed` it is not needed"
        raise InputError(msg)
    if generated is not None and not table.passed.sum() <= generated < np.inf:
        msg = (
            f"the generated count, {generated:g}, cannot be below the {table.passed.sum():g} "
            "events selected: give the sum of weights of all that were generated"
        )
        raise InputError(msg)


def _read(
    sample: Sample, variables: Sequence[str], decay: Sequence[str], spectators: Sequence[str]
) -> tuple[Floats, Floats, NDArray[np.uint64]]:
    inputs = input_rows(sample.events, variables, decay, f"the {sample.name} sample", spectators)
    size = inputs.shape[1]
    if size == 0:
        msg = f"the {sample.name} sample has no events"
        raise InputError(msg)
    for name, values in zip(input_names(variables, decay, spectators), inputs, strict=True):
        check_values(values, sample.name, name)
    ids = np.zeros(size, np.uint64)
    if sample.ids is not None:
        given = np.asarray(sample.ids)
        _check_length(given, size, f"the {sample.name} event ids")
        ids = hash_rows(given.reshape(size, -1).T.astype(np.int64).view(np.uint64)) | np.uint64(1)
    return inputs, _weights(sample, size), ids


def _check_length(values: NDArray[Any], size: int, what: str) -> None:
    if values.shape[:1] != (size,):
        msg = f"{what}: got {len(np.atleast_1d(values))} values for {size} events"
        raise InputError(msg)


def _weights(sample: Sample, size: int, only: Floats | float = 1.0) -> Floats:
    if sample.weight is None:
        return np.ones(size)
    weights = numbers(sample.weight, f"the {sample.name} weight")
    _check_length(weights, size, f"the {sample.name} weight")
    weights = np.where(only, weights, 0.0)
    check_values(weights, sample.name, "weight")
    return weights


def _flags(passed: ArrayLike, size: int) -> Floats:
    values = numbers(passed, "passed")
    _check_length(values, size, "passed")
    if not (good := np.isin(values, (0, 1))).all():
        row = int(np.argmin(good))
        msg = f"passed must be true or false, but is {values[row]:g} in row {row}"
        raise InputError(msg)
    return values


def _check_sums(table: Table) -> None:
    for name, weights in (("original", table.total), ("selected", table.passed)):
        if weights.any() and weights.sum() <= 0:
            msg = f"the weights of the {name} sample add up to {weights.sum():g}, not above zero"
            raise InputError(msg)
        if (count := effective_count(weights)) < FEWEST_EVENTS:
            msg = f"the {name} sample is worth {count:.3g} events; {FEWEST_EVENTS} are needed"
            raise InputError(msg)


def _check_units(
    original: Floats, selected: Floats, variables: Sequence[str], decay: Sequence[str]
) -> None:
    sizes = [_typical_sizes(x[:, :100_000], len(variables)) for x in (original, selected)]
    names = [*variables, *(["the mass of " + " + ".join(decay)] if decay else [])]
    for name, first, second in zip(names, *sizes, strict=True):
        # No selection shifts a spectrum that far and still leaves a ratio to be measured.
        if min(first, second) > 0 and not 1 / 200 < second / first < 200:
            msg = (
                f"{name} is typically {first:.4g} in the original sample and {second:.4g} in the "
                "selected one: is one in MeV and the other in GeV? Give both in the same unit"
            )
            raise InputError(msg)


def _typical_sizes(inputs: Floats, variables: int) -> list[float]:
    rows = list(inputs[:variables])
    if len(inputs) > variables:
        rows.append(mass(inputs[variables:].reshape(-1, 4, inputs.shape[1]).sum(axis=0).T))
    return [float(np.quantile(np.abs(row), 0.9)) for row in rows]


def _merge_repeats(table: Table, inputs: int) -> Table:
    """Sum rows with the same values, whose fluctuations are one and the same."""
    table = table.take(np.flatnonzero((table.total != 0) | (table.passed != 0)))
    if not identifies_events(table.inputs[:inputs]):
        return table
    hashes = hash_events(table.inputs[:inputs])
    group = _unless_common(np.unique(hashes, return_inverse=True)[1])
    _, first, group = np.unique(group, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return replace(
        table.take(first[order]),
        total=bin_sums(group, table.total)[order],
        passed=bin_sums(group, table.passed)[order],
    )


def _unless_common(group: Ints) -> Ints:
    """Split the groups that are too large to be the candidates of one event."""
    common = np.bincount(group)[group] > 16
    return np.where(common, len(group) + np.arange(len(group)), group)


def _recognise_subset(table: Table, rescale: bool) -> Table:
    chosen = table.passed != 0
    shared = chosen & (table.total != 0)
    if shared.sum() < 0.999 * chosen.sum():
        return table
    ratios = table.passed[shared] / table.total[shared]
    factor = float(np.median(ratios)) if rescale else 1.0
    if factor <= 0 or np.mean(np.abs(ratios / factor - 1) < 1e-5) < 0.98:
        return table
    return replace(table, total=table.total * factor, binomial=True)
