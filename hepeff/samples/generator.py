"""Original and selected samples of each case, and its true efficiency by brute force."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import awkward as ak
import numpy as np

from hepeff import kinematics
from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.samples import selection
from hepeff.samples.decays import B0ToKstarMuMu, D0ToK3Pi, Decay
from hepeff.samples.selection import Collisions, Selection, count_passes

CASES: dict[str, tuple[Decay, Selection]] = {
    "d0": (D0ToK3Pi(), selection.D0),
    "d0_tight": (D0ToK3Pi(), selection.D0_TIGHT),
    "b0": (B0ToKstarMuMu(), selection.B0),
}
_BATCH = 50_000


@dataclass(frozen=True)
class Samples:
    """Two independent samples of one decay, before and after its selection.

    Each event holds the `variables`, and the `daughters` as `vector` four-momenta in the
    laboratory. `generated` is the number of decays that it took to fill `selected`.
    """

    original: ak.Array
    selected: ak.Array
    generated: int
    variables: tuple[str, ...]
    daughters: tuple[str, ...]


class TrueEfficiency(NamedTuple):
    """The absolute efficiency at each point, and its statistical error."""

    eff: Floats
    eff_err: Floats


def generate(
    case: str, size: int, seed: int = 0, progress: Callable[[int], object] = lambda events: None
) -> Samples:
    """Generate `size` original and `size` selected events of "d0", "d0_tight" or "b0".

    `progress` is called with the number of new events, `2 * size` in all.
    """
    decay, cuts = _look_up(case)
    if size < 1:
        msg = f"the number of events must be at least 1, not {size}"
        raise InputError(msg)

    def collect(cuts: Selection | None, rng: np.random.Generator) -> tuple[ak.Array, int]:
        parts, missing = [], size
        for lab, serial_numbers in _batches(decay, cuts, rng):
            parts.append(decay.describe(lab[:missing], rng))
            progress(min(len(lab), missing))
            if len(lab) >= missing:
                generated = int(serial_numbers[missing - 1]) + 1
                break
            missing -= len(lab)
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        columns.update({name: kinematics.as_vectors(columns[name]) for name in decay.daughters})
        return ak.zip(columns, depth_limit=1), generated

    original_rng, selected_rng = np.random.default_rng(seed).spawn(2)
    original, _ = collect(None, original_rng)
    selected, generated = collect(cuts, selected_rng)
    return Samples(original, selected, generated, decay.variables, decay.daughters)


def true_efficiency(
    case: str, points: Any, trials: int = 1_000_000, seed: int = 0
) -> TrueEfficiency:
    """Measure the pass rate at each point, over all that the phase-space variables leave open.

    That is the parent's momentum, the orientation of the decay, the calorimeter's response and,
    for "b0", m(Kπ). `points` maps the case's variables to arrays; part of `Samples.original`
    will do. Points outside the phase space get NaN. All points meet the same `trials` collisions,
    so their errors are correlated, and partly cancel in the shape.
    """
    decay, cuts = _look_up(case)
    rng = np.random.default_rng(seed)
    columns = {name: np.asarray(points[name], dtype=np.float64) for name in decay.variables}
    rounds = max(decay.quantiles, trials // _BATCH)
    per_round = max(1, trials // rounds)
    weighted_passes, total_weight = np.zeros((2, len(columns[decay.variables[0]])))
    for quantile in (np.arange(rounds) + 0.5) / rounds:
        parents = decay.parents(per_round, rng)
        collisions = Collisions.draw(parents[cuts.keeps_parent(parents)], rng)
        at_rest, weight = decay.at_points(columns, quantile)
        first = np.zeros(len(at_rest), np.int64)
        passes = count_passes(at_rest, first, len(collisions.parents), collisions, decay.mass, cuts)
        weighted_passes += weight * passes * decay.survives(at_rest)
        total_weight += np.where(np.isfinite(at_rest).all(axis=(1, 2)), weight, np.nan)
    eff = weighted_passes / (total_weight * per_round)
    return TrueEfficiency(eff, np.sqrt(eff * (1 - eff) / (rounds * per_round)))


def _look_up(case: str) -> tuple[Decay, Selection]:
    if case not in CASES:
        msg = f"no case {case!r} among {', '.join(CASES)}{suggest(case, CASES)}"
        raise InputError(msg)
    return CASES[case]


def _batches(
    decay: Decay, cuts: Selection | None, rng: np.random.Generator
) -> Iterator[tuple[Floats, np.ndarray]]:
    """Without end: the daughters of the decays that pass, and their numbers among all decays."""
    start = 0
    while True:
        parents = decay.parents(_BATCH, rng)
        # Only the parents that pass their own cuts are worth decaying.
        numbers = np.flatnonzero(cuts.keeps_parent(parents)) if cuts else np.arange(_BATCH)
        collisions = Collisions.draw(parents[numbers], rng)
        at_rest = decay.at_rest(len(numbers), rng)
        rows = np.arange(len(numbers))
        if cuts:
            passes = count_passes(at_rest, rows, 1, collisions, decay.mass, cuts)
            rows = rows[(passes > 0) & decay.survives(at_rest)]
        yield collisions.in_laboratory(at_rest, rows), start + numbers[rows]
        start += _BATCH
