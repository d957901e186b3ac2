"""What a matrix element depends on, found by evaluating it. That works for plug-ins too."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.kinematics import from_rest_frame, phase_space
from hepeff.kinematics.phase_space import MAX_DAUGHTERS
from hepeff.mem.process import Evaluator, Process

# The kinetic energy of the final state in GeV, and the rapidity of the collision.
_ENERGY, _RAPIDITY = 500.0, 0.3
# A parameter is moved by this share of its value, or from zero to this value.
_NUDGE = 1e-3
# The kinetic energies in GeV, and the number of points at each, at which single precision is tried.
# Cancellations between diagrams grow with the energy.
_TRIAL_ENERGIES, _TRIALS = (100.0, 1000.0), 32


def generic_points(process: Process, count: int, kinetic: float = _ENERGY) -> Floats:
    """Momenta (particles, 4, count) that are on shell, balanced, and special in no other way."""
    masses = tuple(leg.mass for leg in process.legs)
    return _points(process.beam_masses, masses, count, kinetic).copy()


@functools.lru_cache(maxsize=32)
def _points(
    beam_masses: tuple[float, ...], masses: tuple[float, ...], count: int, kinetic: float
) -> Floats:
    first, second = beam_masses
    if len(masses) > 1:
        total = sum(masses) + first + second + kinetic
        final = generic_decays(total, masses, count)
    else:
        total = max(masses[0], first + second + 1.0)
        final = np.tile([total, 0.0, 0.0, 0.0], (count, 1, 1))
    energy = (total**2 + first**2 - second**2) / (2 * total)
    pz = np.sqrt(energy**2 - first**2)
    beams = np.tile([[energy, 0, 0, pz], [total - energy, 0, 0, -pz]], (count, 1, 1))
    return boosted_along_z(np.concatenate([beams, final], axis=1).transpose(1, 2, 0), _RAPIDITY)


def generic_decays(total: float, masses: Sequence[float], count: int, seed: int = 0) -> Floats:
    """Shape (count, daughters, 4). Too many for one flat decay come from two clusters."""
    if len(masses) <= MAX_DAUGHTERS:
        return phase_space(total, masses, count, seed)
    halves = masses[: len(masses) // 2], masses[len(masses) // 2 :]
    clusters = [sum(half) + (total - sum(masses)) / 3 for half in halves]
    moving = phase_space(total, clusters, count, seed)
    parts = (phase_space(clusters[k], halves[k], count, seed + 1 + k) for k in (0, 1))
    return np.hstack([from_rest_frame(part, moving[:, k, None]) for k, part in enumerate(parts)])


def boosted_along_z(momenta: Floats, rapidity: float | Floats) -> Floats:
    """Momenta (particles, 4, n), with `rapidity` added to that of each."""
    e, px, py, pz = momenta.swapaxes(0, 1)
    cosh, sinh = np.cosh(rapidity), np.sinh(rapidity)
    boosted = np.stack([cosh * e + sinh * pz, px, py, sinh * e + cosh * pz], axis=1)
    return np.ascontiguousarray(boosted)


def quickest_evaluator(process: Process, channels: Sequence[int], tolerance: float) -> Evaluator:
    """In single precision if that is within this relative `tolerance` at all trial points."""
    exact = process.evaluator(channels)
    if not tolerance:
        return exact
    quick = process.evaluator(channels, single_precision=True)
    trials = [generic_points(process, _TRIALS, energy) for energy in _TRIAL_ENERGIES]
    points = np.concatenate(trials, axis=2)
    return quick if np.allclose(quick(points), exact(points), rtol=tolerance, atol=0) else exact


def parameter_notes(process: Process) -> Iterator[str]:
    """For each parameter that was given, a line on what followed from it."""
    for name, value in process.given.items():
        effects = [
            f"{other} follows, from {before:g} to {process.parameters[other]:g}"
            for other, before in process.followers(name).items()
        ]
        if not _depends_on(process, name):
            effects.append("no effect on this process")
        yield f"{name} = {value:g}" + (f" ({'; '.join(effects)})" if effects else "")


def _depends_on(process: Process, name: str) -> bool:
    # A value on the edge of what is allowed cannot be moved, and counts as having an effect.
    with suppress(InputError):
        nudged = process.replace(**{name: process.parameters[name] * (1 + _NUDGE) or _NUDGE})
        if all(
            getattr(process, part) == getattr(nudged, part)
            for part in ("beam_masses", "legs", "resonances", "channels")
        ):
            points = generic_points(process, 4)
            before, after = (each.evaluator()(points) for each in (process, nudged))
            return not np.allclose(before, after, rtol=1e-12, atol=0)
    return True
