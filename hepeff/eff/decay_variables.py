"""The names `decay.m12`, `decay.q2` and so on: variables that are computed from the daughters.

`decay.m12`, `decay.m134`, ... are the masses of the daughters with those numbers, and `decay.mass`
is that of all. For a kaon, a pion and two leptons there are also `decay.q2`, `decay.cos_theta_l`,
`decay.cos_theta_k` and `decay.phi`. For three daughters there are the square Dalitz variables
`decay.m_prime` and `decay.theta_prime`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError, suggest
from hepeff.kinematics import angular_variables, as_array, mass, to_rest_frame
from hepeff.kinematics.decay_variables import daughters_in, named_mass

PREFIX = "decay."
_ANGLES = ("cos_theta_l", "cos_theta_k", "phi")
_SQUARE = ("m_prime", "theta_prime")
_KAON, _FIRST_LEPTON = 0, 2


def charges_needed(name: str, daughters: Sequence[str]) -> list[str]:
    """The daughters whose PDG codes a variable needs. Raises InputError for an unknown one."""
    short = name.removeprefix(PREFIX)
    if not daughters:
        msg = f"{name} is computed from the daughters: name them with --decay or --daughters"
        raise InputError(msg)
    if short in _ANGLES and len(daughters) == 4:
        return [daughters[_KAON], daughters[_FIRST_LEPTON]]
    if daughters_in(short, len(daughters)) or (short in _SQUARE and len(daughters) == 3):
        return []
    msg = (
        f"no variable {name!r} for the daughters {', '.join(daughters)}: there are masses "
        "such as decay.m12 and decay.mass; for three daughters decay.m_prime and "
        "decay.theta_prime; and for a kaon, a pion and two leptons decay.q2, decay.cos_theta_l, "
        f"decay.cos_theta_k and decay.phi{suggest(short, _ANGLES + _SQUARE)}"
    )
    raise InputError(msg)


def decay_variable(
    name: str, daughters: Sequence[str], momenta: Sequence[Any], pdg_code: Callable[[str], Floats]
) -> Floats:
    """One value for each event, in the unit of `momenta`; `pdg_code` looks up a daughter's."""
    codes, short = list(map(pdg_code, charges_needed(name, daughters))), name.removeprefix(PREFIX)
    with np.errstate(all="ignore"):
        if short in _SQUARE:
            return _square_dalitz(*map(as_array, momenta))[_SQUARE.index(short)]
        if not codes:
            return named_mass(short, momenta)
        # Tuples differ in whether `muplus` holds the mu- of a conjugate decay; its code tells.
        kaon, pion, first, second = map(as_array, momenta)
        is_conjugate, is_positive = codes[0] < 0, (codes[1] < 0)[:, None]
        plus, minus = np.where(is_positive, first, second), np.where(is_positive, second, first)
        angle = angular_variables(kaon, pion, plus, minus, is_conjugate)[short]
    # An unmatched true particle has the code 0, and no charge to go by.
    return np.where(np.abs(codes).min(axis=0) > 0, angle, np.nan)


def _square_dalitz(first: Floats, second: Floats, third: Floats) -> tuple[Floats, Floats]:
    """m' and θ', both from 0 to 1, as Laura++ defines them, but with each event's own masses.

    m' = arccos(2 (m12 − min) / (max − min) − 1) / π, where m12 runs from m1 + m2 to M − m3. θ' is
    the angle between the first and the third daughter in the frame of the first two, over π.
    """
    pair = first + second
    lowest, highest = mass(first) + mass(second), mass(pair + third) - mass(third)
    a, b = (to_rest_frame(daughter, pair)[..., 1:] for daughter in (first, third))
    cosine = (a * b).sum(axis=-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    scaled = 2 * (mass(pair) - lowest) / (highest - lowest) - 1
    return np.arccos(np.clip(scaled, -1, 1)) / np.pi, np.arccos(np.clip(cosine, -1, 1)) / np.pi
