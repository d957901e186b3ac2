"""The Standard Model, with the parameters of MadGraph's ``sm``.

The first two generations are massless. The signs are those of Peskin and Schroeder: D = ∂ - igA.
"""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from hepeff.errors import InputError
from hepeff.mem.models.expressions import Derived, Expression
from hepeff.mem.models.model import (
    FERMION,
    FERMIONS,
    GLUON,
    HIGGS,
    NAME,
    PARTICLES,
    PHOTON,
    SCALAR,
    VECTOR,
    Model,
    Order,
    Species,
    Vertex,
    W,
    Z,
)

MASS = {5: "mb", 6: "mt", 15: "mta", Z: "mz", W: "mw", HIGGS: "mh"}
WIDTH = {6: "wt", 15: "wta", Z: "wz", W: "ww", HIGGS: "wh"}
YUKAWA = {5: "ymb", 6: "ymt", 15: "ymtau"}
DEFAULTS = {
    **{"alpha_s": 0.118, "aewm1": 132.507, "gf": 1.16639e-5},
    **{"mz": 91.188, "mh": 125.0, "mt": 173.0, "mb": 4.7, "mta": 1.777},
    **{"wz": 2.441404, "ww": 2.0476, "wh": 0.006382, "wt": 1.5, "wta": 0.0},
}
PARAMETERS = (*DEFAULTS, "mw", *YUKAWA.values())
_MAY_VANISH = ("mb", "mta", *WIDTH.values(), *YUKAWA.values())
_DERIVED = {
    **{"gs": "sqrt(4*pi*alpha_s)", "e": "sqrt(4*pi/aewm1)"},
    **{"cw": "mw/mz", "sw": "sqrt(1 - cw*cw)", "g": "e/sw", "v": "2*mw/g"},
}

_LEFT, _RIGHT = "Gamma(3,2,-1)*ProjM(-1,1)", "Gamma(3,2,-1)*ProjP(-1,1)"
THREE_VECTORS = (
    "Metric(1,2)*(P(3,1) - P(3,2)) + Metric(2,3)*(P(1,2) - P(1,3)) + Metric(3,1)*(P(2,3) - P(2,1))"
)
# Each colour structure of four gluons with its Lorentz structure.
FOUR_GLUONS = {
    f"f(1,{b},-1)*f({c},{d},-1)": f"Metric(1,{c})*Metric({b},{d}) - Metric(1,{d})*Metric({b},{c})"
    for b, c, d in ("234", "324", "423")
}
_FOUR_VECTORS = "2*Metric(1,2)*Metric(3,4) - Metric(1,3)*Metric(2,4) - Metric(1,4)*Metric(2,3)"


def is_quark(pdg: int) -> bool:
    return abs(pdg) <= 6


def three_charges(pdg: int) -> int:
    """The electric charge in thirds."""
    if abs(pdg) not in FERMIONS:
        return 3 * pdg // W if abs(pdg) == W else 0
    upper = 2 if is_quark(pdg) else 0
    return (upper - 3 * (pdg % 2)) * (1 if pdg > 0 else -1)


def resolve(given: Mapping[str, float]) -> dict[str, float]:
    """Every parameter, from those that the user set.

    `mw` follows from `aewm1`, `gf` and `mz`; if it is set, `aewm1` follows from it instead.
    The Yukawa masses follow the masses unless they are set.
    """
    for name, value in given.items():
        if name in YUKAWA.values() and abs(value) < 1e30:  # A coupling may have either sign.
            continue
        if not (1e-30 < value < 1e30 or (value == 0 and name in _MAY_VANISH)):
            bound = "zero or positive" if name in _MAY_VANISH else "positive"
            msg = f"parameter {name} must be a {bound} number, not {value!r}"
            raise InputError(msg)
    values = DEFAULTS | {name: float(value) for name, value in given.items()}
    mz2, fermi = values["mz"] ** 2, math.sqrt(2) * values["gf"] / math.pi
    if "mw" in given:
        mw2 = values["mw"] ** 2
        if "aewm1" in given or mw2 >= mz2:
            msg = "mw must lie below mz, and it fixes aewm1: set only one of mw and aewm1"
            raise InputError(msg)
        values["aewm1"] = 1 / (fermi * mw2 * (1 - mw2 / mz2))
    else:
        radicand = mz2**2 / 4 - mz2 / (fermi * values["aewm1"])
        if radicand <= 0:
            msg = "no W mass follows from these aewm1, gf and mz; set mw instead of aewm1"
            raise InputError(msg)
        values["mw"] = math.sqrt(mz2 / 2 + math.sqrt(radicand))
    return {name: values[MASS[pdg]] for pdg, name in YUKAWA.items()} | values


@dataclass(frozen=True, eq=False)
class BuiltInModel(Model):
    """The Standard Model or an extension of it, whose own parameters are the `defaults`."""

    has_five_flavours: bool = False

    def parameter_names(self) -> Iterable[str]:
        return (*PARAMETERS, *self.defaults)

    def resolve(self, given: Mapping[str, float]) -> dict[str, float]:
        values = {name: x.real for name, x in self.defaults.items()} | dict(given)
        if self.has_five_flavours and values["mb"]:
            msg = "with five flavours the b quark is massless: set ymb for its Yukawa coupling"
            raise InputError(msg)
        return values | resolve({name: x for name, x in values.items() if name in PARAMETERS})

    def partons(self, parameters: Mapping[str, float]) -> tuple[int, ...]:
        return super().partons(parameters) if self.has_five_flavours else PARTICLES["p"]


def vertex(
    particles: tuple[int, ...], lorentz: str, coupling: str, colour: str = "1", **orders: int
) -> Vertex:
    """`coupling` is that of the Feynman rule divided by i."""
    formulas = map(Expression, (colour, lorentz, f"1j*({coupling})"))
    return Vertex(particles, *formulas, tuple(sorted(orders.items())))  # type: ignore[call-arg, arg-type]


def singlet(fermion: int) -> str:
    """The colour structure of a fermion's coupling to a colourless boson."""
    return "Identity(1,2)" if is_quark(fermion) else "1"


def _species() -> Iterator[Species]:
    for pdg in (*FERMIONS, GLUON, PHOTON, Z, W, HIGGS):
        spin = FERMION if pdg in FERMIONS else SCALAR if pdg == HIGGS else VECTOR
        colour = 8 if pdg == GLUON else 3 if is_quark(pdg) else 1
        anti, poles = -pdg if -pdg in NAME else pdg, (MASS.get(pdg, ""), WIDTH.get(pdg, ""))
        particle = Species(pdg, NAME[pdg], anti, spin, colour, three_charges(pdg) / 3, *poles)
        yield from (particle, particle.conjugate(NAME[anti]))


def _gauge_vertices() -> Iterator[Vertex]:
    yield vertex((GLUON,) * 3, THREE_VECTORS, "1j*gs", "f(1,2,3)", QCD=1)
    for colour, lorentz in FOUR_GLUONS.items():
        yield vertex((GLUON,) * 4, lorentz, "-gs*gs", colour, QCD=2)
    neutral = {Z: "g*cw", PHOTON: "e"}
    for boson, coupling in neutral.items():
        yield vertex((-W, W, boson), THREE_VECTORS, coupling, QED=1)
    for a, b in itertools.combinations_with_replacement(neutral, 2):
        yield vertex((-W, W, a, b), _FOUR_VECTORS, f"-{neutral[a]}*{neutral[b]}", QED=2)
    yield vertex((W, W, -W, -W), _FOUR_VECTORS, "g*g", QED=2)
    for f in FERMIONS:
        charge, colour = f"({three_charges(f)}/3)", singlet(f)
        left = f"g/cw*({0.5 - f % 2} - {charge}*sw*sw)"
        yield vertex((-f, f, Z), _LEFT, left, colour, QED=1)
        if three_charges(f):
            # With the charge as a number, flavours share their currents.
            yield vertex((-f, f, Z), f"{charge}*{_RIGHT}", "-g/cw*sw*sw", colour, QED=1)
            yield vertex((-f, f, PHOTON), f"{charge}*Gamma(3,2,1)", "e", colour, QED=1)
        if is_quark(f):
            yield vertex((-f, f, GLUON), "Gamma(3,2,1)", "gs", "T(3,2,1)", QCD=1)


def charged_current(up: int, down: int, mixing: str = "1") -> Iterator[Vertex]:
    """`mixing` is the element of the CKM matrix."""
    for particles, element in (
        ((-down, up, -W), mixing),
        ((-up, down, W), f"({mixing}).conjugate()"),
    ):
        yield vertex(particles, _LEFT, f"g/sqrt(2)*({element})", singlet(up), QED=1)


def _higgs_vertices() -> Iterator[Vertex]:
    for k in (1, 2):
        yield vertex((HIGGS,) * (2 + k), "1", f"-3*mh*mh/v**{k}", QED=k)
        for pair in (-W, W), (Z, Z):
            coupling = f"2*{MASS[pair[1]]}**2/v**{k}"
            yield vertex((*pair, *(HIGGS,) * k), "Metric(1,2)", coupling, QED=k)
    for f, mass in YUKAWA.items():
        yield vertex((-f, f, HIGGS), "Identity(2,1)", f"-{mass}/v", singlet(f), QED=1)


STANDARD = BuiltInModel(
    name="the Standard Model",
    species={each.pdg: each for each in _species()},
    defaults={},
    derived={name: Derived(Expression(text)) for name, text in _DERIVED.items()},
    vertices=(
        *_gauge_vertices(),
        *(each for down in FERMIONS[::2] for each in charged_current(down + 1, down)),
        *_higgs_vertices(),
    ),
    orders={"QCD": Order(1), "QED": Order(2)},
)
