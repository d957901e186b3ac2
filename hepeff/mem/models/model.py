"""A model: particles, parameters, and vertices as colour × Lorentz structure × coupling.

The conventions are those of the UFO format (Degrande et al., arXiv:1108.2040), as MadGraph reads
it: a vertex's particles and momenta are outgoing, and its coupling includes the factor i.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import NamedTuple

from hepeff.errors import InputError, suggest
from hepeff.mem.models.expressions import Derived, Expression, Function, Scope

SCALAR, FERMION, VECTOR, TENSOR = 1, 2, 3, 5  # 2s + 1
GLUON, PHOTON, Z, W, HIGGS = 21, 22, 23, 24, 25
FERMIONS = (1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15, 16)

# MadGraph's names, which hold in every model.
_NAMES = "d u s c b t e- ve mu- vm ta- vt g a z w+ h"
PDG = dict(zip(_NAMES.split(), (*FERMIONS, GLUON, PHOTON, Z, W, HIGGS), strict=True))
_ANTINAMES = "d~ u~ s~ c~ b~ t~ e+ ve~ mu+ vm~ ta+ vt~ w-"
PDG |= {name: -pdg for name, pdg in zip(_ANTINAMES.split(), (*FERMIONS, W), strict=True)}
NAME = {pdg: name for name, pdg in PDG.items()}

_PARTONS: tuple[int, ...] = (21, 2, 4, 1, 3, -2, -4, -1, -3)
PARTICLES = {name: (pdg,) for name, pdg in PDG.items()} | {
    "p": _PARTONS,
    "j": _PARTONS,
    "l+": (-11, -13),
    "l-": (11, 13),
    "vl": (12, 14, 16),
    "vl~": (-12, -14, -16),
}


class Species(NamedTuple):
    """A particle or an antiparticle. `mass` and `width` name parameters, or are empty."""

    pdg: int
    name: str
    anti: int
    spin: int
    colour: int  # 1, 3, -3 or 8
    charge: float
    mass: str = ""
    width: str = ""
    problem: str = ""  # why no amplitude can hold it

    def conjugate(self, name: str) -> "Species":
        colour = self.colour if self.colour in (1, 8) else -self.colour
        return self._replace(
            pdg=self.anti, name=name, anti=self.pdg, colour=colour, charge=-self.charge
        )


class Vertex(NamedTuple):
    """One term of a Feynman rule. The rule is symmetric in identical particles."""

    particles: tuple[int, ...]
    colour: Expression
    lorentz: Expression
    coupling: Expression
    orders: tuple[tuple[str, int], ...]


class Order(NamedTuple):
    """A coupling order: its share in WEIGHTED, and the most that one step may have of it."""

    weight: int
    limit: int | None = None


@dataclass(frozen=True, eq=False)
class Model:
    """`defaults` holds the parameters that a user may set; one of them is ``alpha_s``."""

    name: str
    species: Mapping[int, Species]
    defaults: Mapping[str, complex]
    derived: Mapping[str, Derived]
    vertices: tuple[Vertex, ...]
    orders: Mapping[str, Order]
    functions: Mapping[str, Function] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def parameter_names(self) -> Iterable[str]:
        return self.defaults

    def resolve(self, given: Mapping[str, float]) -> dict[str, float]:
        """The parameters that can be set, and the masses and widths that follow from them."""
        values = {**self.defaults, **{name: float(value) for name, value in given.items()}}
        if missing := [name for name, value in values.items() if math.isnan(value.real)]:
            msg = f"{self.name}: hepeff computes no widths, so give a number for {missing[0]}"
            raise InputError(msg)
        if values["alpha_s"].real <= 0:
            msg = f"parameter alpha_s must be a positive number, not {values['alpha_s']!r}"
            raise InputError(msg)
        scope = self.scope(values)
        poles = (name for each in self.species.values() for name in (each.mass, each.width) if name)
        return values | {name: scope.parameter(name).real for name in poles}  # type: ignore[return-value]

    def scope(self, parameters: Mapping[str, complex]) -> Scope:
        return Scope(parameters, self.derived, self.functions)

    def partons(self, parameters: Mapping[str, float]) -> tuple[int, ...]:
        """What ``p`` and ``j`` stand for. As in MadGraph, they hold a massless b quark."""
        has_five = 5 in self.species and not parameters.get(self.species[5].mass)
        return (*_PARTONS, 5, -5) if has_five else _PARTONS


def canonical(
    given: Mapping[str, float], known: Iterable[str], derived: Mapping[str, Derived]
) -> dict[str, float]:
    """`given` under the `known` names. As in MadGraph's cards case is ignored, and aS is αs."""
    names = list(dict.fromkeys(known))
    lower = [name.lower() for name in names] if given else []
    spelt: dict[str, str] = {}
    for key, value in given.items():
        if key in names:
            name = key
        elif lower.count(key.lower()) == 1:
            name = names[lower.index(key.lower())]
        elif key.lower() == "as":
            name = "alpha_s"
        elif rules := [x.formula for name, x in derived.items() if name.lower() == key.lower()]:
            msg = f"no parameter {key!r} can be set: {key} follows from {rules[0].text[:200]}"
            raise InputError(msg)
        else:
            listing = ", ".join(names[:50] + ["..."] * (len(names) > 50))
            msg = f"no parameter {key!r}{suggest(key, names) or f'; there are {listing}'}"
            raise InputError(msg)
        if name in spelt:
            msg = f"{spelt[name]} and {key} are the same parameter: give only one of them"
            raise InputError(msg)
        if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
            msg = f"parameter {key} must be a finite number, not {value!r}"
            raise InputError(msg)
        spelt[name] = key
    return {name: given[key] for name, key in spelt.items()}
