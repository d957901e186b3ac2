"""Unweighted n-body decays, flat in Lorentz-invariant phase space.

The method is Raubold and Lynch's, as in ROOT's TGenPhaseSpace: a chain of two-body decays, whose
intermediate masses are drawn uniformly and kept in proportion to the product of the momenta.
"""

from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError

MAX_DAUGHTERS = 10
_BATCH = 16_384  # small enough for the arrays of one batch to stay in the cache


def breakup_momentum(parent: Floats | float, m1: Floats | float, m2: Floats | float) -> Floats:
    """Momentum of the daughters of a two-body decay at rest; zero below threshold."""
    above_threshold = np.maximum(parent**2 - (m1 + m2) ** 2, 0.0)
    return np.sqrt(above_threshold * np.abs(parent**2 - (m1 - m2) ** 2)) / (2 * parent)


def phase_space(
    parent_mass: float, masses: Sequence[float], size: int, seed: int | np.random.Generator = 0
) -> Floats:
    """Generate `size` isotropic decays of a parent at rest.

    Returns an array (size, daughters, 4) of E, px, py, pz; `from_rest_frame` takes it to the
    laboratory. The events have no weights.
    """
    daughters = np.asarray(masses, dtype=np.float64)
    if not 2 <= len(daughters) <= MAX_DAUGHTERS:
        msg = f"phase_space takes 2 to {MAX_DAUGHTERS} daughters, not {len(daughters)}"
        raise InputError(msg)
    if not (np.all(daughters >= 0) and daughters.sum() < parent_mass < np.inf):
        msg = f"a parent of mass {parent_mass} cannot decay to masses {daughters.tolist()}"
        raise InputError(msg)

    rng = np.random.default_rng(seed)
    ceiling = _largest_weight(parent_mass, daughters)
    decays = np.empty((size, len(daughters), 4))
    done = 0
    while done < size:
        fractions = np.sort(rng.random((_BATCH, len(daughters) - 2)), axis=1).T
        chain = _chain_masses(parent_mass, daughters, fractions)
        momenta = breakup_momentum(chain[1:], chain[:-1], daughters[1:, None])
        kept = np.flatnonzero(momenta.prod(axis=0) > ceiling * rng.random(_BATCH))[: size - done]
        decays[done : done + len(kept)] = _build(daughters, chain[:, kept], momenta[:, kept], rng)
        done += len(kept)
    return decays


def _chain_masses(parent_mass: float, daughters: Floats, fractions: Floats) -> Floats:
    """Masses of the first 1, 2, ... daughters, given their shares of the free energy."""
    ends = np.ones((1, fractions.shape[1]))
    shares = np.concatenate([0 * ends, fractions, ends])
    return np.cumsum(daughters)[:, None] + (parent_mass - daughters.sum()) * shares


def _largest_weight(parent_mass: float, daughters: Floats, cells: int = 200) -> float:
    """A strict and close upper bound on the product of momenta, by dynamic programming.

    Each momentum grows with the mass that decays and falls with the mass that is left, so over a
    cell of the two it is largest at one known corner.
    """
    edges = np.linspace(0.0, parent_mass - daughters.sum(), cells + 1)
    thresholds = np.cumsum(daughters)
    best, lower = np.ones(1), np.zeros(1)
    for i in range(1, len(daughters)):
        upper = edges[1:] if i < len(daughters) - 1 else edges[-1:]
        decaying, left = thresholds[i] + upper[:, None], thresholds[i - 1] + lower
        best, lower = (
            (best * breakup_momentum(decaying, left, daughters[i])).max(axis=1),
            edges[:-1],
        )
    return float(best[0])


def _build(daughters: Floats, chain: Floats, momenta: Floats, rng: np.random.Generator) -> Floats:
    """Add one daughter at a time, boosting those before it against its direction."""
    size = chain.shape[1]
    energy = np.empty((len(daughters), size))
    spatial = np.empty((len(daughters), 3, size))
    for i in range(1, len(daughters)):
        direction = rng.standard_normal((3, size))
        recoil = direction * (momenta[i - 1] / np.sqrt((direction**2).sum(axis=0)))
        recoil_energy = np.sqrt(momenta[i - 1] ** 2 + chain[i - 1] ** 2)
        if i == 1:
            energy[0], spatial[0] = recoil_energy, recoil
        else:
            along = np.einsum("dkn,kn->dn", spatial[:i], recoil)
            boosted = (energy[:i] * recoil_energy + along) / chain[i - 1]
            shift = (energy[:i] + boosted) / (recoil_energy + chain[i - 1])
            spatial[:i] += shift[:, None] * recoil
            energy[:i] = boosted
        energy[i], spatial[i] = np.sqrt(momenta[i - 1] ** 2 + daughters[i] ** 2), -recoil
    return np.concatenate([energy[:, None], spatial], axis=1).transpose(2, 0, 1)
