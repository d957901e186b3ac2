"""Steps for unseen legs that take up a whole four-momentum, and not only its transverse part."""

from dataclasses import dataclass

from hepeff._arrays import Floats, Ints
from hepeff._jit import kernel
from hepeff._lanes.functions import exp
from hepeff._lanes.primitives import get, lanes, sqrt
from hepeff.mem.phasespace.steps import multiply, place_with_product
from hepeff.mem.phasespace.vectors import (
    add,
    dot,
    load,
    on_shell,
    store,
    total,
)


@dataclass(frozen=True)
class Leftover:
    """Complete the four-momentum of `leg`, whose transverse part `Balance` has set.

    Variables: the squared mass s and the rapidity y of its sum with the legs `shared`, for which
    dE dpz = ds dy / 2. With `column` -1 they are instead `fixed` by two lepton beams, whose
    δ(1 - x₁) δ(1 - x₂) is s δ(ŝ - s) δ(ŷ - y).
    """

    column: int
    leg: int
    shared: Ints
    fixed: tuple[float, float] = (0.0, 0.0)

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _leave_over(p, jacobian, x, self.column, self.leg, self.shared, *self.fixed)


@kernel
def _leave_over(
    p: Floats, jacobian: Floats, x: Floats, column: int, leg: int, shared: Ints, s: float, y: float
) -> None:
    for i in range(len(p)):
        seen, (_, px, py, _) = total(p, i, shared), load(p, i, leg)
        square = get(x, (i, column, 0)) if column >= 0 else lanes(s)
        forward = exp(get(x, (i, column + 1, 0)) if column >= 0 else lanes(y))
        all_x, all_y = seen[1] + px, seen[2] + py
        half_mt = 0.5 * sqrt(square + all_x * all_x + all_y * all_y)
        plus, minus = half_mt * forward, half_mt / forward
        store(p, i, leg, (plus + minus - seen[0], px, py, plus - minus - seen[3]))
        multiply(jacobian, i, lanes(0.5 if column >= 0 else 0.5 * s), half_mt)


@dataclass(frozen=True)
class EnergyFromRecoil:
    """No variable: `leg` and the `neutrino` share the four-momentum that `Leftover` has left."""

    leg: int
    mass: float
    neutrino: int

    def place(self, p: Floats, jacobian: Floats, x: Floats) -> None:
        _share_recoil(p, jacobian, self.leg, self.mass, self.neutrino)


@kernel
def _share_recoil(p: Floats, jacobian: Floats, leg: int, mass: float, neutrino: int) -> None:
    for i in range(len(p)):
        pair = load(p, i, neutrino)
        product = 0.5 * (dot(pair, pair) + mass * mass)
        left = add(pair, place_with_product(p, jacobian, i, leg, mass, pair, product), -1.0)
        store(p, i, neutrino, on_shell(left, 0.0))
        multiply(jacobian, i, lanes(1.0), left[0])
