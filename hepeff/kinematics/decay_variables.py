"""The variables that span the phase space of a decay, from its daughters in any frame."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.kinematics.four_vectors import as_array, dot3, mass, mass_squared, to_rest_frame


def invariant_mass(*daughters: Any) -> Floats:
    """Mass of the sum of four-momenta, in their unit."""
    return mass(np.sum([as_array(daughter) for daughter in daughters], axis=0))


def daughters_in(name: str, count: int) -> list[int]:
    """Which of so many daughters "m134", "mass" or "q2" stands for; none for any other name."""
    if name == "mass":
        return list(range(count))
    if name == "q2" and count == 4:
        return [2, 3]
    members = [int(digit) - 1 for digit in name[1:]] if re.fullmatch("m[1-9]+", name) else []
    return members if len(set(members)) == len(members) and max(members, default=0) < count else []


def named_mass(name: str, daughters: Sequence[Any]) -> Floats:
    """The value of a name that `daughters_in` knows."""
    value = invariant_mass(*(daughters[i] for i in daughters_in(name, len(daughters))))
    return value**2 if name == "q2" else value


def four_body_masses(first: Any, second: Any, third: Any, fourth: Any) -> dict[str, Floats]:
    """Return m12, m23, m34, m123 and m234, which fix a four-body decay up to a reflection."""
    p1, p2, p3, p4 = map(as_array, (first, second, third, fourth))
    return {
        "m12": mass(p1 + p2),
        "m23": mass(p2 + p3),
        "m34": mass(p3 + p4),
        "m123": mass(p1 + p2 + p3),
        "m234": mass(p2 + p3 + p4),
    }


def angular_variables(
    kaon: Any, pion: Any, lepton_plus: Any, lepton_minus: Any, conjugate: ArrayLike = False
) -> dict[str, Floats]:
    """Return q2, cos_theta_l, cos_theta_k and phi of B0 → K*0(K+ π−) l+ l−.

    The convention is LHCb's, in which a decay and its CP image have the same angles. θl lies
    between the l+ (l− for the conjugate) and the direction opposite to the B in the dilepton's
    rest frame; θK between the kaon and the direction opposite to the B in the K*'s rest frame;
    phi, in (−π, π], between the two decay planes in the B's rest frame.

    Parameters
    ----------
    kaon, pion, lepton_plus, lepton_minus
        Four-momenta in any common frame. q2 is in the square of their unit.
    conjugate
        True for the conjugate decay, the one with a K−; one flag, or one for each event.
    """
    conjugate = np.asarray(conjugate, dtype=bool)
    lab = [as_array(daughter) for daughter in (kaon, pion, lepton_plus, lepton_minus)]
    parent = np.sum(lab, axis=0)
    k, pi, plus, minus = (to_rest_frame(daughter, parent) for daughter in lab)
    lepton = np.where(conjugate[..., None], minus, plus)
    dilepton, k_star = plus + minus, k + pi

    lepton_normal = np.cross(lepton[..., 1:], dilepton[..., 1:])
    hadron_normal = np.cross(k[..., 1:], pi[..., 1:])
    sine = dot3(np.cross(lepton_normal, hadron_normal), _direction(k_star))
    return {
        "q2": mass_squared(dilepton),
        "cos_theta_l": _helicity_cosine(lepton, dilepton),
        "cos_theta_k": _helicity_cosine(k, k_star),
        "phi": np.arctan2(np.where(conjugate, -sine, sine), dot3(lepton_normal, hadron_normal)),
    }


def _direction(momenta: Floats) -> Floats:
    spatial = momenta[..., 1:]
    return spatial / np.sqrt(dot3(spatial, spatial))[..., None]


def _helicity_cosine(daughter: Floats, mother: Floats) -> Floats:
    """Cosine between a daughter, in its mother's rest frame, and the mother's line of flight."""
    cosine = dot3(_direction(to_rest_frame(daughter, mother)), _direction(mother))
    return np.clip(cosine, -1.0, 1.0)
