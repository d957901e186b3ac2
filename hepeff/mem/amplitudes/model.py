"""The Standard Model as in MadGraph's ``sm``: particles, parameters, couplings and vertices.

The CKM matrix is 1, and the first two generations are massless. Particles are PDG codes.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from numbers import Real

from hepeff.errors import InputError, suggest

GLUON, PHOTON, Z, W, HIGGS = 21, 22, 23, 24, 25
FERMIONS = (1, 2, 3, 4, 5, 6, 11, 12, 13, 14, 15, 16)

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


def anti(pdg: int) -> int:
    return -pdg if -pdg in NAME else pdg


def is_fermion(pdg: int) -> bool:
    return abs(pdg) < GLUON


def is_quark(pdg: int) -> bool:
    return abs(pdg) <= 6


def spin_states(pdg: int) -> int:
    return {HIGGS: 1, Z: 3, W: 3}.get(abs(pdg), 2)


def three_charges(pdg: int) -> int:
    """The electric charge in thirds."""
    if not is_fermion(pdg):
        return 3 * pdg // W if abs(pdg) == W else 0
    upper = 2 if is_quark(pdg) else 0
    return (upper - 3 * (pdg % 2)) * (1 if pdg > 0 else -1)


def generation(pdg: int) -> int:
    """1 to 3 for quarks, 6 to 8 for leptons: the doublets, whose fermion numbers are conserved."""
    return (abs(pdg) + 1) // 2


def canonical(given: Mapping[str, float], known: Iterable[str]) -> dict[str, float]:
    """`given` under the `known` names. As in MadGraph's cards case is ignored, and aS is αs."""
    names = list(dict.fromkeys(known))
    spellings = {"as": "alpha_s"} | {name.lower(): name for name in names}
    spelt: dict[str, str] = {}
    for key, value in given.items():
        if (name := key if key in names else spellings.get(key.lower())) is None:
            hint = suggest(key, names) or f"; there are {', '.join(names)}"
            msg = f"no parameter {key!r}{hint}"
            raise InputError(msg)
        if name in spelt:
            msg = f"{spelt[name]} and {key} are the same parameter: give only one of them"
            raise InputError(msg)
        if not isinstance(value, Real) or isinstance(value, bool) or not math.isfinite(value):
            msg = f"parameter {key} must be a finite number, not {value!r}"
            raise InputError(msg)
        spelt[name] = key
    return {name: given[key] for name, key in spelt.items()}


def resolve(given: Mapping[str, float]) -> dict[str, float]:
    """Every parameter, from those that the user set.

    `mw` follows from `aewm1`, `gf` and `mz`; if it is set, `aewm1` follows from it instead.
    The Yukawa masses follow the masses unless they are set.
    """
    for name, value in given.items():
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


def couplings(parameters: Mapping[str, float]) -> dict[str, float]:
    """The real factors of the Lagrangian that a plan refers to by name."""
    e = math.sqrt(4 * math.pi / parameters["aewm1"])
    cw = parameters["mw"] / parameters["mz"]
    sw = math.sqrt(1 - cw * cw)
    g = e / sw
    vev = 2 * parameters["mw"] / g
    gs2 = 4 * math.pi * parameters["alpha_s"]
    values = {"1": 1.0, "0": 0.0, "e": e, "g": g, "gs": math.sqrt(gs2), "gs^2": gs2}
    for charge, isospin in itertools.product((-3, -1, 0, 2), (-1, 0, 1)):
        values[f"z {charge} {isospin}"] = g / cw * (isospin / 2 - charge / 3 * sw * sw)
    for legs, zs, photons in itertools.product((3, 4), range(3), range(3)):
        values[f"gauge {legs} {zs} {photons}"] = g ** (legs - 2) * cw**zs * sw**photons
    for name in YUKAWA.values():
        values[f"{name}/v"] = parameters[name] / vev
    for pdg, name in MASS.items():
        mass = values[name] = parameters[name]
        values[f"{name}^2"] = mass * mass
        values[f"{name} width"] = mass * parameters[WIDTH[pdg]] if pdg in WIDTH else 0.0
        if not is_fermion(pdg):
            values |= {f"1/{name}": 1 / mass, f"1/{name}^2": 1 / mass**2}
            values |= {f"{name}^2/v^{k}": mass * mass / vev**k for k in (1, 2)}
    return values


def vertex_table(zeros: frozenset[str]) -> dict[tuple[int, ...], list[tuple[int, int]]]:
    """For two or three incoming particles in any order: what they fuse to, and the QED order.

    `zeros` names the parameters that vanish.
    """
    vertices: list[tuple[int, ...]] = [(GLUON,) * 3, (GLUON,) * 4, (HIGGS,) * 3, (HIGGS,) * 4]
    vertices += [(W, -W, *others) for others in [(Z,), (PHOTON,), (W, -W)]]
    vertices += [(W, -W, *pair) for pair in [(Z, Z), (Z, PHOTON), (PHOTON, PHOTON)]]
    vertices += [(*pair, *(HIGGS,) * k) for pair in [(W, -W), (Z, Z)] for k in (1, 2)]
    for f in FERMIONS:
        couples = {GLUON: is_quark(f), PHOTON: three_charges(f) != 0, Z: True}
        couples[HIGGS] = f in YUKAWA and YUKAWA[f] not in zeros
        vertices += [(f, -f, boson) for boson, exists in couples.items() if exists]
        if f % 2:
            vertices += [(f, -f - 1, W), (-f, f + 1, -W)]
    table: dict[tuple[int, ...], list[tuple[int, int]]] = {}
    for vertex in vertices:
        qed = 0 if GLUON in vertex else len(vertex) - 2
        for *inputs, last in sorted(set(itertools.permutations(vertex))):
            table.setdefault(tuple(inputs), []).append((anti(last), qed))
    return table
