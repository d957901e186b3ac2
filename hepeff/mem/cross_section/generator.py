"""Phase space over a decay tree, from the unit cube.

The particles of the hard scattering are drawn in pT, rapidity and azimuth, so that the cuts are
edges of the cube; the masses of resonances follow their Breit-Wigner shapes; decays are isotropic.
A lepton beam fixes the total momentum instead, so the hard particles then come from its decay.
"""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats
from hepeff.kinematics import breakup_momentum, from_rest_frame
from hepeff.mem.beams import Beams

_SOFT_SCALE = 30.0  # GeV; only where the adaptation starts


@dataclass(frozen=True)
class Node:
    """A leg, a resonance, or (with daughters and no width) a group with a broad mass."""

    legs: tuple[int, ...]
    mass: float = 0.0
    width: float = 0.0
    window: tuple[float, float] = 0.0, math.inf
    daughters: tuple["Node", ...] = ()
    pt_min: float = 0.0
    rapidity_max: float = math.inf

    @property
    def lightest(self) -> float:
        if not self.daughters:
            return self.mass
        return max(self.window[0], sum(daughter.lightest for daughter in self.daughters))


def nest(nodes: Sequence[Node]) -> list[Node]:
    """The hard particles, from legs and resonances whose sets of legs are nested or disjoint."""
    roots: list[Node] = []
    for node in sorted(nodes, key=lambda node: (len(node.legs), node.legs)):
        inner = [root for root in roots if set(root.legs) <= set(node.legs)]
        roots = [root for root in roots if root not in inner]
        while len(inner) > 2:
            inner[-2:] = [_group(*inner[-2:])]
        if inner:
            node = Node(node.legs, node.mass, node.width, node.window, tuple(inner))
        roots.append(node)
    # The order must not depend on a scanned mass. The last one balances the others' pT.
    roots.sort(key=lambda root: (root.rapidity_max == math.inf, len(root.legs)))
    # The momenta of three heavy particles rise together; as a pair's mass that is one variable.
    while len(roots) > 2 and roots[-2].rapidity_max == math.inf and roots[-2].lightest:
        roots[-2:] = [_group(*roots[-2:])]
    return roots


def _group(a: Node, b: Node) -> Node:
    return Node(a.legs + b.legs, daughters=(a, b))


def dimensions(roots: Sequence[Node], beams: Beams) -> int:
    """With two hadron beams, the azimuth of the whole event is left out."""
    legs = sum(len(root.legs) for root in roots)
    if leptons := sum(beams.is_lepton):
        return max(3 * legs - 2 - leptons, 1)
    return 3 * legs - 2 - (len(roots) > 1)


def generate(roots: Sequence[Node], cube: Floats, beams: Beams) -> tuple[Floats, Floats]:
    """Momenta (particles, 4, n), and dx1 dx2 dΦ / (2 ŝ) for each point of the cube (dimensions, n).

    A lepton beam has δ(1 - x) dx = 1. Where no momenta exist, the weight is 0 or NaN.
    """
    event = _Event(iter(cube), sum(len(root.legs) for root in roots), cube.shape[1])
    if any(beams.is_lepton):
        event.annihilate(
            functools.reduce(lambda rest, root: _group(root, rest), roots[::-1]), beams
        )
    else:
        event.scatter(roots, beams)
    return event.momenta, event.weight


class _Event:
    def __init__(self, numbers: Iterator[Floats], legs: int, n: int) -> None:
        self._numbers = numbers
        self.momenta = np.zeros((2 + legs, 4, n))
        self.weight = np.ones(n)

    def annihilate(self, everything: Node, beams: Beams) -> None:
        """With a lepton beam, the mass of the final state fixes the other beam's x = ŝ / s."""
        mass, s = np.full_like(self.weight, beams.sqrt_s), beams.sqrt_s**2
        highest = np.minimum(mass, everything.window[1])
        if not all(beams.is_lepton):
            mass = self._mass(everything, highest)
            self.weight *= 2 * math.pi / s  # from dŝ / 2π to dx
        self.weight *= ((everything.lightest <= mass) & (mass <= highest)) / (2 * mass * mass)
        forward, backward = (
            np.full_like(mass, energy) if is_lepton else energy * mass * mass / s
            for energy, is_lepton in zip(beams.energies, beams.is_lepton, strict=True)
        )
        self.momenta[0, ::3], self.momenta[1, ::3] = forward, [backward, -backward]
        self._decay(everything, mass, self.momenta[0] + self.momenta[1])

    def scatter(self, roots: Sequence[Node], beams: Beams) -> None:
        """With two hadron beams, the hard particles fix both x."""
        sqrt_s = beams.sqrt_s
        masses = self._masses(roots, np.full_like(self.weight, sqrt_s))
        boost = self._rapidity(roots[-1], beams.rapidity)
        total = np.zeros((4, len(boost)))
        for index, (root, mass) in enumerate(zip(roots, masses, strict=True)):
            if root is roots[-1]:
                x, y, rapidity = -total[1], -total[2], boost
            else:
                u, scale = next(self._numbers), max(root.lightest / 2, _SOFT_SCALE)
                pt = root.pt_min + scale * u / (1 - u)
                phi = 2 * math.pi * next(self._numbers) if index else 0.0
                self.weight *= 2 * math.pi * pt * scale / (1 - u) ** 2
                x, y, rapidity = pt * np.cos(phi), pt * np.sin(phi), self._rapidity(root, boost)
            mt = np.sqrt(mass * mass + x * x + y * y)
            momentum = np.array([mt * np.cosh(rapidity), x, y, mt * np.sinh(rapidity)])
            total += momentum
            self._decay(root, mass, momentum)
        forward, backward = (total[0] + total[3]) / 2, (total[0] - total[3]) / 2
        self.momenta[0, ::3], self.momenta[1, ::3] = forward, [backward, -backward]
        constant = (2 * math.pi) ** (4 - 3 * len(roots)) / 2 ** len(roots) * 2 / sqrt_s**2
        possible = (forward < beams.energies[0]) & (backward < beams.energies[1])
        self.weight *= possible * constant / (8 * forward * backward)

    def _rapidity(self, root: Node, centre: Floats | float) -> Floats:
        u = next(self._numbers)
        if root.rapidity_max < math.inf:
            self.weight *= 2 * root.rapidity_max
            return (2 * u - 1) * root.rapidity_max
        self.weight /= u * (1 - u)
        return centre + np.log(u / (1 - u))

    def _masses(self, nodes: Sequence[Node], available: Floats) -> list[Floats]:
        spare = available - sum(node.lightest for node in nodes)
        masses = []
        for node in nodes:
            masses.append(self._mass(node, np.minimum(node.lightest + spare, node.window[1])))
            spare = spare - (masses[-1] - node.lightest)
        return masses

    def _mass(self, node: Node, high: Floats) -> Floats:
        if not node.daughters:
            return np.full_like(high, node.mass)
        u, low = next(self._numbers), node.lightest
        high = np.maximum(high, low)
        if not node.width:
            span = np.log1p((high - low) / _SOFT_SCALE)
            mass = low + _SOFT_SCALE * np.expm1(u * span)
            self.weight *= mass * (mass - low + _SOFT_SCALE) * span / math.pi
            return mass
        scale = node.mass * node.width
        first, last = (np.arctan((edge**2 - node.mass**2) / scale) for edge in (low, high))
        tangent = np.tan(first + u * (last - first))
        self.weight *= (last - first) * scale * (1 + tangent**2) / (2 * math.pi)
        return np.sqrt(node.mass**2 + scale * tangent)

    def _decay(self, node: Node, mass: Floats, momentum: Floats) -> None:
        if not node.daughters:
            self.momenta[2 + node.legs[0]] = momentum
            return
        m1, m2 = self._masses(node.daughters, mass)
        p = breakup_momentum(mass, m1, m2)
        self.weight *= p / (4 * math.pi * mass)
        cosine, phi = 2 * next(self._numbers) - 1, 2 * math.pi * next(self._numbers)
        pt = p * np.sqrt(1 - cosine * cosine)
        at_rest = np.array(
            [np.sqrt(p * p + m1 * m1), pt * np.cos(phi), pt * np.sin(phi), p * cosine]
        )
        first = from_rest_frame(at_rest.T, momentum.T).T
        self._decay(node.daughters[0], m1, first)
        self._decay(node.daughters[1], m2, momentum - first)
