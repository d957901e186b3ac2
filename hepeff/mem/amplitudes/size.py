"""The limit on the size of a process, and an estimate that refuses hopeless ones at once."""

import math
from collections.abc import Iterable
from typing import NoReturn

from hepeff.mem.amplitudes.syntax import Step
from hepeff.mem.models.model import FERMION, GLUON, VECTOR, Species

# About 15 s to build, 1 GB, and some milliseconds a point.
MAX_TERMS = 6_000_000
# Plans measured 5 to 18 terms for each helicity of each QCD diagram.
_TERMS_PER_DIAGRAM = 5


def refuse_size(step: Step) -> NoReturn:
    step.place.refuse(
        f"the amplitudes need more than the limit of {MAX_TERMS:,} terms; use decay chains, "
        "fewer jets or definite flavours"
    )


def check_size(step: Step, subprocesses: Iterable[list[Species]]) -> None:
    """Refuse if even a low estimate, from the legs of each subprocess alone, passes the limit."""
    decays = [False] * (len(step.initial) // 2 * 2) + [bool(p.decay) for p in step.final]
    terms = 0.0
    for legs in subprocesses:
        stable = [each for each, decay in zip(legs, decays, strict=True) if not decay]
        helicities = math.prod(map(_helicities, stable))
        terms += 3 ** len(legs) + _TERMS_PER_DIAGRAM * helicities * _qcd_diagrams(legs)
        if terms > MAX_TERMS:
            refuse_size(step)


def spin_states(particle: Species) -> int:
    return 2 if particle.spin >= VECTOR and not particle.mass else particle.spin


def _helicities(particle: Species) -> float:
    """Two massless fermions have two helicities between them."""
    return math.sqrt(2) if particle.spin == FERMION and not particle.mass else spin_states(particle)


def _qcd_diagrams(legs: list[Species]) -> int:
    """Start from the quark lines alone; each gluon can then join any line of the diagram."""
    quarks = sum(abs(each.colour) == 3 for each in legs)
    coloured = quarks + sum(each.pdg == GLUON for each in legs)
    return {6: 4, 8: 28, 10: 280}.get(quarks, 1) * math.prod(
        range(max(2 * quarks - 3, 1), 2 * coloured - 3, 2)
    )
