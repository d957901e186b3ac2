"""Steps that centre an unseen particle's variables on what the event suggests for it."""

from dataclasses import dataclass

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.functions import clip, exp, log
from hepeff._lanes.primitives import get, put, sqrt
from hepeff.mem.phasespace.circles import expected_of_neutrinos
from hepeff.mem.phasespace.steps import multiply
from hepeff.mem.phasespace.variables import LOGISTIC_SLOPE
from hepeff.mem.phasespace.vectors import (
    dot,
    dot3,
    load,
    on_shell,
    scaled,
    store,
    total,
    transverse,
    vector,
)

# How far, in GeV, one of two neutrinos strays from half of a small missing momentum.
_SHARED_SPREAD = 60.0
# Without such a guide, an energy lies this far above its least value: the median in GeV, and the
# spread of the logarithm. It is the luminosity that cuts the distribution off.
_EXCESS, _EXCESS_SPREAD = 38.0, 1.1


@dataclass(frozen=True)
class BesidePartner:
    """A lost jet that a gluon may have split into together with the `partner`.

    Variables: its Δη and tan(Δφ / 2) from the partner, and its pT.
    """

    column: int
    leg: int
    mass: float
    partner: int

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _place_beside(p, jacobian, x, self.column, self.leg, self.mass, self.partner)


@kernel
def _place_beside(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, mass: float, partner: int
) -> None:
    for i in range(len(p)):
        seen = load(p, i, partner)
        seen = scaled(seen, 1.0 / transverse(seen))
        forward = (sqrt(dot3(seen, seen)) + seen[3]) * exp(get(x, (i, column, 0)))
        tan, pt = get(x, (i, column + 1, 0)), get(x, (i, column + 2, 0))
        cosh, turn = 0.5 * (forward + 1.0 / forward), 2.0 / (1.0 + tan * tan)
        cos, sin = turn - 1.0, turn * tan
        aim = vector(
            0.0, cos * seen[1] - sin * seen[2], cos * seen[2] + sin * seen[1], forward - cosh
        )
        jet = on_shell(scaled(aim, pt), mass)
        store(p, i, leg, jet)
        multiply(jacobian, i, turn * pt * pt * cosh / (2.0 * jet[0]), pt)


@dataclass(frozen=True)
class EnergyFromMissing:
    """Turn the coordinate at `column + 1` into the energy E' of a neutrino on a circle.

    The squared mass at `column` fixes its product a with the sum u of the legs `inner`. In the
    frame that moves along the beam with u, E' = (a + pT(u)·pT(ν)) / mT(u), which is at least
    a / (mT(u) + pT(u)). The excess over that is linear in the coordinate, around the value at
    which the neutrino has its share of the missing momentum, and bends to 0 as ln(1 + eʸ) does.
    `resolution` is typical of the missing momentum; `NeutrinosOnCircles` has the other fields.
    """

    column: int
    inner: Ints
    legs: Ints
    others: Ints
    resolution: float

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        sets = self.inner, self.legs, self.others
        _energy_from_missing(p, jacobian, x, self.column, *sets, self.resolution)


@kernel
def _energy_from_missing(
    p: Floats,
    jacobian: Floats,
    x: Floats,
    column: int,
    inner: Ints,
    legs: Ints,
    others: Ints,
    resolution: float,
) -> None:
    for i in range(len(p)):
        u, missing = total(p, i, inner), expected_of_neutrinos(p, i, legs[-1], others)
        _, px, py, _ = scaled(missing, 1 / len(legs))
        variance = resolution**2 + (len(legs) - 1.0) * (_SHARED_SPREAD**2 + px * px + py * py)
        a, mt = 0.5 * (get(x, (i, column, 0)) - dot(u, u)), sqrt(u[0] * u[0] - u[3] * u[3])
        least = a / (mt + transverse(u))
        excess = (a + u[1] * px + u[2] * py) / mt - least
        spread = sqrt(variance)
        centre = clip(excess / spread, -1.0, 300.0)  # The upper limit keeps `gain` finite.
        gain = exp(LOGISTIC_SLOPE * (centre + get(x, (i, column + 1, 0))))
        put(x, (i, column + 1, 0), least + spread * (1 / LOGISTIC_SLOPE) * log(1.0 + gain))
        multiply(jacobian, i, spread * gain / (1.0 + gain), a)


@dataclass(frozen=True)
class EnergyInRange:
    """As `EnergyFromMissing`, for a particle of this `mass` that the missing momentum leaves free.

    E' lies between (a mT(u) ∓ pT(u) √(a² - u² mass²)) / u². A log-normal excess over the lower end
    is squeezed into that range.
    """

    column: int
    inner: Ints
    mass: float

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _energy_in_range(p, jacobian, x, self.column, self.inner, self.mass)


@kernel
def _energy_in_range(
    p: Floats, jacobian: Floats, x: Floats, column: int, inner: Ints, mass: float
) -> None:
    for i in range(len(p)):
        u = total(p, i, inner)
        square, pt_squared = dot(u, u), u[1] * u[1] + u[2] * u[2]
        a = 0.5 * (get(x, (i, column, 0)) - square - mass * mass)
        reach = sqrt(pt_squared * (a * a - square * (mass * mass)))
        least = (a * a + pt_squared * (mass * mass)) / (a * sqrt(square + pt_squared) + reach)
        excess = _EXCESS * exp(_EXCESS_SPREAD * get(x, (i, column + 1, 0)))
        squeeze = 2.0 * reach / (2.0 * reach + square * excess)
        put(x, (i, column + 1, 0), least + squeeze * excess)
        multiply(jacobian, i, _EXCESS_SPREAD * excess * squeeze * squeeze, a)
