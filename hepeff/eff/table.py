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
# A variable that is flat from zero has 0.1% of its values below a thousandth of its range. If a
# selection kept no more than that, next to no original events would measure its efficiency.
LEAST_OVERLAP = 0.005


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

    def take(self, rows: NDArray[Any] | slice) -> Self:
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
    *,
    check_units: bool = True,
) -> Table:
    """Check the samples and join them. Rows that are the same event become one row.

    The inputs are the variables, the daughters' four-momenta and then the spectators. With
    `check_units`, samples are refused if one looks like the other in a unit 1000 times larger.
    """
    if (selected.events is None) == (passed is None):
        msg = "give either a selected sample or `passed`, which marks it among the original events"
        raise InputError(msg)
    own = len(variables) + 4 * len(decay)
    inputs, total, ids = _read(original, variables, decay, spectators)
    if passed is None:
        more_inputs, weight, more_ids = _read(selected, variables, decay, spectators)
        if check_units:
            _check_units(
                inputs[:own], more_inputs[:own], variables, decay, (original.name, selected.name)
            )
        table = Table(
            np.concatenate([inputs, more_inputs], axis=1),
            np.concatenate([total, np.zeros_like(weight)]),
            np.concatenate([np.zeros_like(total), weight]),
            binomial=False,
            ids=np.concatenate([ids, more_ids]),
        )
        del inputs, more_inputs, total, weight
    else:
        table = Table(inputs, total, _passed_weights(selected, passed, total), False, ids)
    table = _merge_repeats(table, own)
    _check_sums(table, original.name, selected.name)
    return _recognise_subset(table, rescale=passed is None)


def piece_of_table(
    sample: Sample,
    selected: Sample | None,
    passed: ArrayLike | None,
    variables: Sequence[str],
    decay: Sequence[str],
) -> Table:
    """Some events of the original `sample` or, without `selected`, of the selected one."""
    inputs, weights, ids = _read(sample, variables, decay, ())
    if selected is None:
        return Table(inputs, np.zeros_like(weights), weights, False, ids)
    if passed is None:
        return Table(inputs, weights, np.zeros_like(weights), False, ids)
    return Table(inputs, weights, _passed_weights(selected, passed, weights), False, ids)


def _passed_weights(selected: Sample, passed: ArrayLike, total: Floats) -> Floats:
    chosen = _flags(passed, len(total))
    return chosen * (total if selected.weight is None else _weights(selected, len(total), chosen))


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


def _check_sums(table: Table, original: str, selected: str) -> None:
    for name, weights in ((original, table.total), (selected, table.passed)):
        if weights.any() and weights.sum() <= 0:
            msg = f"the weights of the {name} sample add up to {weights.sum():g}, not above zero"
            raise InputError(msg)
        if (count := np.count_nonzero(weights)) < FEWEST_EVENTS:
            msg = f"the {name} sample has {count} events; {FEWEST_EVENTS} are needed"
            raise InputError(msg)


def _check_units(
    original: Floats,
    selected: Floats,
    variables: Sequence[str],
    decay: Sequence[str],
    samples: tuple[str, str],
) -> None:
    """Refuse a quantity whose spectra do not overlap, but would after a change from MeV to GeV.

    A mere shift of the spectrum proves nothing: a cut on a χ² or a classifier's output can move it
    by any factor. But a selection can only keep values that the original sample has too.
    """
    names = [*variables, *(["the mass of " + " + ".join(decay)] if decay else [])]
    sizes = [
        _magnitudes(x[:, :: 1 + x.shape[1] // 100_000], len(variables))
        for x in (original, selected)
    ]
    for name, first, second in zip(names, *sizes, strict=True):
        if len(first) == 0 or len(second) == 0:
            continue
        low, typical, high = np.quantile(second, [0.1, 0.5, 0.9])
        # The share of the original events among the bulk of the selected ones, in either unit.
        as_given, *converted = (
            np.mean((first >= 0.9 * low * factor) & (first <= 1.1 * high * factor))
            for factor in (1, 1e3, 1e-3, 1e6, 1e-6)
        )
        if as_given < LEAST_OVERLAP and max(converted) > 0.5:
            msg = (
                f"{name} is typically {np.median(first):.4g} in the {samples[0]} sample and "
                f"{typical:.4g} in the {samples[1]} one: is one in MeV and the other in GeV? "
                "Give both in the same unit, or declare their units"
            )
            raise InputError(msg)


def _magnitudes(inputs: Floats, variables: int) -> list[Floats]:
    """The sizes of each variable and of the parent's mass, without zeros, which have no unit."""
    rows = list(inputs[:variables])
    if len(inputs) > variables:
        rows.append(mass(inputs[variables:].reshape(-1, 4, inputs.shape[1]).sum(axis=0).T))
    return [np.abs(row[row != 0]) for row in rows]


def _merge_repeats(table: Table, inputs: int) -> Table:
    """Sum rows with the same values, whose fluctuations are one and the same."""
    if not (weighted := (table.total != 0) | (table.passed != 0)).all():
        table = table.take(np.flatnonzero(weighted))
    if not identifies_events(table.inputs[:inputs]):
        return table
    hashes = hash_events(table.inputs[:inputs])
    if np.diff(np.sort(hashes)).all():
        return table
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
