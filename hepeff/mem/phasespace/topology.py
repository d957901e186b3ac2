"""What a detector sees of each leg of a process, and which legs it cannot tell apart."""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from hepeff._arrays import Ints
from hepeff.errors import InputError
from hepeff.mem.decay_tree import Resonance
from hepeff.mem.particles import ROLES, Role
from hepeff.mem.phasespace import hidden
from hepeff.mem.process import Leg, Process

MAX_INVISIBLE = 4


class Topology:
    """The decay tree of a process, by role.

    Parameters
    ----------
    resolutions
        The typical σ(E)/E of leptons and of photons, if they have one.

    Attributes
    ----------
    named, resonances
        The resonances that the string names; and with them, those hidden ones that are mapped
        as if it did.
    exact, jets, invisible
        The legs that are measured as a lepton, photon or tau; as a jet; or not at all.
    smeared, taus
        The `exact` legs whose energies are integrated over: the products of a resonance that is
        narrower than their resolution, and taus.
    diagrams
        For each kind of diagram, in each variant, the resonances that the string does not name.
    channels, channel_of
        This topology, and copies with other decay trees for the peaks that it does not map; and
        for each of the `diagrams`, the channel that maps its peaks.
    classes
        The jet legs, grouped where swapping them leaves every resonance mass unchanged.
    variants
        All orders of the legs that such swaps give, the identity first. They share one point of
        phase space and differ in the amplitude alone.
    """

    def __init__(self, process: Process, resolutions: Mapping[Role, float] | None = None) -> None:
        resolutions = resolutions or {}
        diagrams = hidden.hidden_resonances(process, resolutions)
        self.named = process.resonances
        self._main = hidden.main_tree(process, diagrams)
        self.legs, self.resonances = hidden.linked(process.legs, self._main)
        self.roles = [_role(leg, process.string) for leg in self.legs]
        self.masses = np.array([leg.mass for leg in self.legs], dtype=float)
        self.exact = self._having(Role.LEPTON, Role.PHOTON, Role.TAU)
        self.taus = self._having(Role.TAU)
        self.jets = self._having(Role.B_JET, Role.LIGHT_JET)
        self.invisible = self._having(Role.INVISIBLE)
        if len(self.invisible) > MAX_INVISIBLE:
            msg = (
                f"{process.string!r} has {len(self.invisible)} neutrinos; "
                f"a hypothesis may have at most {MAX_INVISIBLE}"
            )
            raise InputError(msg)
        self.leg_names = _numbered(role.value for role in self.roles)
        self._name_resonances(process)
        groups: dict[tuple[int, Role], list[int]] = {}
        for leg in self.jets:
            groups.setdefault((self.legs[leg].mother, self.roles[leg]), []).append(leg)
        self.classes = list(groups.values())
        self.variants = self._variants()
        sets = (own for each in diagrams for own in hidden.peak_sets(process, each))
        images = (_reordered(each, order) for each in sets for order in self.variants)
        self.diagrams = list(dict.fromkeys(images))
        every = itertools.chain(self.resonances, *self.diagrams)
        sharp = {n for r in every if hidden.is_sharp(self.legs, r, resolutions) for n in r.legs}
        self.smeared = sorted(leg for leg in sharp if resolutions.get(self.roles[leg]))
        trees, self.channel_of = hidden.channel_trees(process, self._main, self.diagrams)
        self.channels = [self, *(self._with_tree(process, tree) for tree in trees[1:])]

    def _name_resonances(self, process: Process) -> None:
        """The hidden resonances take the numbers that the string's leave."""
        own = dict.fromkeys((r.name, r.legs) for r in (*process.resonances, *self.resonances))
        names = dict(zip(own, _numbered(name.rstrip("+-~") for name, _ in own), strict=True))
        self.resonance_names = [names[r.name, r.legs] for r in self.resonances]

    def _with_tree(self, process: Process, tree: hidden.Diagram) -> "Topology":
        other = copy.copy(self)
        other.legs, other.resonances = hidden.linked(self.legs, tree)
        other._name_resonances(process)
        return other

    @property
    def extra(self) -> list[int]:
        """The resonances of this channel that the main one does not have."""
        main = set(map(hidden.identity, self._main))
        return [i for i, r in enumerate(self.resonances) if hidden.identity(r) not in main]

    @property
    def scaled(self) -> list[int]:
        """The legs whose direction is measured, and whose energy is not quite."""
        return sorted(self.jets + self.smeared + self.taus)

    @property
    def permutations(self) -> int:
        """The number of ways to deal b jets to b legs and light jets to light legs."""
        counts = Counter(self.roles[leg] for leg in self.jets)
        return math.prod(map(math.factorial, counts.values()))

    def holding(self, legs: Iterable[int], without: Iterable[int] = ()) -> list[int]:
        """The resonances that have all these legs and none of the others, innermost first."""
        has, lacks, resonances = set(legs), set(without), enumerate(self.resonances)
        return [i for i, r in resonances if has <= set(r.legs) and lacks.isdisjoint(r.legs)]

    @property
    def whole(self) -> list[int]:
        """The resonances that have all legs, as the Z boson of a lepton collider does."""
        return self.holding(range(len(self.legs)))

    def beside(self, index: int | None, *legs: int) -> Ints:
        """The other legs of a resonance, or none."""
        own = () if index is None else self.resonances[index].legs
        return np.array([leg for leg in own if leg not in legs], dtype=np.int64)

    def room(self, resonance: Resonance) -> float:
        """The mass that its mother leaves it while its sisters are on their poles."""
        if resonance.mother < 0:
            return math.inf
        family = sum(r.mass for r in self.resonances if r.mother == resonance.mother)
        return self.resonances[resonance.mother].mass - family + resonance.mass

    def narrowest(self, candidates: list[int]) -> int | None:
        resonances = self.resonances
        return min(candidates, key=lambda i: resonances[i].width / resonances[i].mass, default=None)

    def _having(self, *roles: Role) -> list[int]:
        return [leg for leg, role in enumerate(self.roles) if role in roles]

    def _variants(self) -> Ints:
        slots = [leg for group in self.classes for leg in group]
        orders = list(itertools.product(*map(itertools.permutations, self.classes)))
        variants = np.tile(np.arange(len(self.legs)), (len(orders), 1))
        variants[:, slots] = [list(itertools.chain(*order)) for order in orders]
        return variants


def _reordered(diagram: hidden.Diagram, order: Ints) -> hidden.Diagram:
    moved = (replace(r, legs=tuple(sorted(order[list(r.legs)].tolist()))) for r in diagram)
    return tuple(sorted(moved, key=hidden.identity))


def _role(leg: Leg, string: str) -> Role:
    roles = {ROLES.get(abs(pdg)) for pdg in leg.pdgs}
    role = roles.pop()
    if roles or role is None:
        msg = (
            f"{leg.name!r} in {string!r} is no electron, muon, tau, photon, jet or neutrino, so "
            f"no measured object stands for it; give it a decay, as in ', {leg.name} > ...'"
        )
        raise InputError(msg)
    return role


def _numbered(prefixes: Iterable[str]) -> list[str]:
    seen: Counter[str] = Counter()
    names = []
    for prefix in prefixes:
        seen[prefix] += 1
        names.append(f"{prefix}{seen[prefix]}")
    return names
