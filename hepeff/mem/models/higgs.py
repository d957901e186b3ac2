"""The Standard Model with effective and anomalous couplings of the Higgs boson.

The Lagrangian is that of the Higgs Characterisation framework (Artoisenet et al., arXiv:1306.6464,
eqs. 2.2 and 2.4, table 2), with the mixing angle absorbed in the couplings. docs/models.md writes
it out. The couplings to gluons and two Higgs bosons follow from αs/(12π) G² ln(1 + h/v).
"""

import dataclasses
from collections.abc import Iterator

from hepeff.mem.models.model import GLUON, HIGGS, PHOTON, Order, Vertex, W, Z
from hepeff.mem.models.standard import (
    FOUR_GLUONS,
    STANDARD,
    THREE_VECTORS,
    YUKAWA,
    singlet,
    vertex,
)

_FERMIONS = {5: "b", 6: "t", 15: "tau"}
# The three-point vertices of the Standard Model that get a factor.
_KAPPAS: dict[tuple[int, ...], str] = {
    **{(-f, f, HIGGS): f"kappa_{name}" for f, name in _FERMIONS.items()},
    **{(Z, Z, HIGGS): "kappa_z", (-W, W, HIGGS): "kappa_w", (HIGGS,) * 3: "kappa_lambda"},
}
_ROOT = "sqrt(gf*mz*mz/(8*sqrt(2)*pi*aewm1))"
# For each pair of vectors: its order, and the even and the odd coupling to their field strengths.
_FIELD_STRENGTHS = {
    (GLUON, GLUON): ("HIG", "-kappa_g*alpha_s/(3*pi*v)", "kappa_g_odd*alpha_s/(2*pi*v)"),
    (PHOTON, PHOTON): ("HIW", "kappa_a*47/(18*pi*aewm1*v)", "kappa_a_odd*4/(3*pi*aewm1*v)"),
    (Z, PHOTON): (
        "HIW",
        f"kappa_za*{_ROOT}*(94*cw*cw - 13)/(9*pi*v)",
        f"kappa_za_odd*2*{_ROOT}*(8*cw*cw - 5)/(3*pi*v)",
    ),
    (Z, Z): ("QED", "c_zz/cutoff", "c_zz_odd/cutoff"),
    (-W, W): ("QED", "c_ww/cutoff", "c_ww_odd/cutoff"),
}
_EVEN = "P(-1,1)*P(-1,2)*Metric(1,2) - P(2,1)*P(1,2)"
_ODD = "Epsilon(-1,1,-2,2)*P(-1,1)*P(-2,2)"
_DIVERGENCE = "P(-1,{0})*P(-1,{0})*Metric(1,2) - P(1,{0})*P(2,{0})"

_AS_IN_THE_STANDARD_MODEL = (*_KAPPAS.values(), "kappa_g", "kappa_gg", "kappa_a", "kappa_za")
_ABSENT = (
    *(f"kappa_{name}_odd" for name in (*_FERMIONS.values(), "g", "a", "za")),
    *("c_zz", "c_zz_odd", "c_ww", "c_ww_odd", "c_dz", "c_dw", "c_da"),
)


def _scaled(rule: Vertex) -> Vertex:
    text = f"{_KAPPAS.get(rule.particles, 1)}*{rule.coupling.text}"
    return rule._replace(coupling=dataclasses.replace(rule.coupling, text=text))


def _gluon_vertices(coupling: str, higgs: tuple[int, ...], **orders: int) -> Iterator[Vertex]:
    """The rules with three and four gluons of -coupling/4 G² times these Higgs bosons."""
    cubic, quartic = ((*(GLUON,) * n, *higgs) for n in (3, 4))
    yield vertex(cubic, THREE_VECTORS, f"1j*gs*({coupling})", "f(1,2,3)", QCD=1, **orders)
    for colour, lorentz in FOUR_GLUONS.items():
        yield vertex(quartic, lorentz, f"-gs*gs*({coupling})", colour, QCD=2, **orders)


def _new_vertices() -> Iterator[Vertex]:
    for f, name in _FERMIONS.items():
        coupling = f"-1j*kappa_{name}_odd*{YUKAWA[f]}/v"
        yield vertex((-f, f, HIGGS), "Gamma5(2,1)", coupling, singlet(f), QED=1)
    for pair, (order, even, odd) in _FIELD_STRENGTHS.items():
        colour = "Identity(1,2)" if GLUON in pair else "1"
        yield vertex((*pair, HIGGS), _EVEN, even, colour, **{order: 1})
        yield vertex((*pair, HIGGS), _ODD, odd, colour, **{order: 1})
    for pair, name, slots in ((Z, Z), "z", "12"), ((-W, W), "w", "12"), ((Z, PHOTON), "a", "2"):
        lorentz = " + ".join(map(_DIVERGENCE.format, slots))
        yield vertex((*pair, HIGGS), lorentz, f"c_d{name}/cutoff", QED=1)

    _, even, odd = _FIELD_STRENGTHS[GLUON, GLUON]
    yield from _gluon_vertices(even, (HIGGS,), HIG=1)
    # The odd rule with four gluons vanishes by the Jacobi identity.
    lorentz, coupling = "Epsilon(-1,1,2,3)*P(-1,4)", f"1j*gs*{odd}"
    yield vertex((GLUON, GLUON, GLUON, HIGGS), lorentz, coupling, "f(1,2,3)", HIG=1, QCD=1)
    double = "kappa_gg*alpha_s/(3*pi*v*v)"
    yield vertex((GLUON, GLUON, HIGGS, HIGGS), _EVEN, double, "Identity(1,2)", HIG=1, QED=1)
    yield from _gluon_vertices(double, (HIGGS, HIGGS), HIG=1, QED=1)


HIGGS_MODEL = dataclasses.replace(
    STANDARD,
    name="the model higgs",
    defaults={
        **dict.fromkeys(_AS_IN_THE_STANDARD_MODEL, 1.0),
        **dict.fromkeys(_ABSENT, 0.0),
        "cutoff": 1000.0,
    },
    vertices=(*map(_scaled, STANDARD.vertices), *_new_vertices()),
    # Two effective gluon vertices in one diagram would be of a higher order in the loops.
    orders={**STANDARD.orders, "HIG": Order(2, limit=1), "HIW": Order(2)},
)
