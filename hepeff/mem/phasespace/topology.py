"""What a detector sees of each leg of a process, and which legs it cannot tell apart."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from hepeff._arrays import Ints
from hepeff.errors import InputError
from hepeff.mem.particles import ROLES, Role
from hepeff.mem.phasespace.hidden import completed_tree, hidden_resonances
from hepeff.mem.process import Leg, Process

MAX_INVISIBLE = 2


class Topology:
    """The decay tree of a process, by role.

    Attributes
    ----------
    hidden
        For each kind of diagram, the resonances in it that the string does not name.
    resonances
        Those that the string names, and those hidden ones that are mapped as if it did.
    exact, jets, invisible
        The legs that are measured exactly, as a jet, or not at all.
    classes
        The jet legs, grouped where swapping them leaves every resonance mass unchanged.
    variants
        All orders of the legs that such swaps give, the identity first. They share one point of
        phase space and differ in the amplitude alone.
    """

    def __init__(self, process: Process) -> None:
        self.hidden = hidden_resonances(process)
        self.legs, self.resonances = completed_tree(process, self.hidden)
        self.roles = [_role(leg, process.string) for leg in self.legs]
        self.masses = np.array([leg.mass for leg in self.legs], dtype=float)
        self.exact = self._having(Role.LEPTON, Role.PHOTON)
        self.jets = self._having(Role.B_JET, Role.LIGHT_JET)
        self.invisible = self._having(Role.INVISIBLE)
        if len(self.invisible) > MAX_INVISIBLE:
            msg = (
                f"{process.string!r} has {len(self.invisible)} neutrinos; "
                f"a hypothesis may have at most {MAX_INVISIBLE}"
            )
            raise InputError(msg)
        self.leg_names = _numbered(role.value for role in self.roles)
        # The hidden resonances take the numbers that the string's leave.
        own = dict.fromkeys((r.name, r.legs) for r in (*process.resonances, *self.resonances))
        names = dict(zip(own, _numbered(name.rstrip("+-~") for name, _ in own), strict=True))
        self.resonance_names = [names[r.name, r.legs] for r in self.resonances]
        groups: dict[tuple[int, Role], list[int]] = {}
        for leg in self.jets:
            groups.setdefault((self.legs[leg].mother, self.roles[leg]), []).append(leg)
        self.classes = list(groups.values())
        self.variants = self._variants()

    @property
    def permutations(self) -> int:
        """The number of ways to deal b jets to b legs and light jets to light legs."""
        counts = Counter(self.roles[leg] for leg in self.jets)
        return math.prod(map(math.factorial, counts.values()))

    def holding(self, neutrinos: set[int]) -> list[int]:
        """The resonances whose invisible decay products are just these, innermost first."""
        invisible = set(self.invisible)
        resonances = self.resonances
        return [i for i, r in enumerate(resonances) if invisible & set(r.legs) == neutrinos]

    def chain(self, neutrino: int) -> list[int]:
        return self.holding({neutrino})

    def visible(self, index: int | None) -> Ints:
        legs = () if index is None else self.resonances[index].legs
        return np.array([leg for leg in legs if leg not in self.invisible], dtype=np.int64)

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


def _role(leg: Leg, string: str) -> Role:
    roles = {ROLES.get(abs(pdg)) for pdg in leg.pdgs}
    role = roles.pop()
    if roles or role is None:
        msg = (
            f"{leg.name!r} in {string!r} is no electron, muon, photon, jet or neutrino, so no "
            f"measured object stands for it; give it a decay, as in ', {leg.name} > ...'"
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
