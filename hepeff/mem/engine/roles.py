"""Names for a process's legs and resonances that say what they are, whatever their charge.

A name is the path through the decay tree, as ``t_lep_b`` or ``t_had_w_j1``. A resonance of the
production says how it decays, and an inner one does where its twin decays otherwise. Sisters that
would still share a name are numbered, in each assignment by the pT of what is measured of them.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hepeff._arrays import Floats, Ints
from hepeff.mem.particles import Role
from hepeff.mem.phasespace.topology import Topology

# A decay has the label of the first of these that it yields.
_LABELS = {
    Role.LEPTON: "lep",
    Role.TAU: "tau",
    Role.PHOTON: "gam",
    Role.B_JET: "had",
    Role.LIGHT_JET: "had",
    Role.INVISIBLE: "inv",
}


class Node(NamedTuple):
    """A leg, or a resonance with its daughters. Nodes of one `shape` can trade places."""

    name: str
    shape: str
    legs: tuple[int, ...]
    daughters: "tuple[Node, ...]" = ()


class Roles:
    """Those of one topology.

    Attributes
    ----------
    names, jets, measured
        All names; those of the quarks and gluons; and those of all legs but the neutrinos.
    """

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._roots = self._daughters(-1)
        legs = self.legs(np.zeros((1, len(topology.legs), 4)))
        single = {name: own[0, 0] for name, own in legs.items() if own.shape[1] == 1}
        self.names = list(legs)
        self.jets = [name for name, leg in single.items() if leg in topology.jets]
        self.measured = [name for name, leg in single.items() if leg not in topology.invisible]

    def legs(self, measured: Floats) -> dict[str, Ints]:
        """Each role's legs, of shape (rows, its legs), from measured momenta (rows, legs, 4).

        The legs of an unseen particle hold zeros there.
        """
        pt = np.hypot(measured[:, :, 1], measured[:, :, 2])
        pt[:, self._topology.exact] += pt.max(axis=1, keepdims=True)  # Leptons come before jets.
        return _named(self._roots, pt)

    def _daughters(self, mother: int) -> tuple[Node, ...]:
        topology, nodes = self._topology, []
        own = [(n, each) for n, each in enumerate(topology.resonances) if each.mother == mother]
        kinds = [each.name.rstrip("+-~") for _, each in own]
        labels = [self._label(each.legs) for _, each in own]
        for (index, resonance), kind, label in zip(own, kinds, labels, strict=True):
            differs = any(k == kind and x != label for k, x in zip(kinds, labels, strict=True))
            name = f"{kind}_{label}" if mother < 0 or differs else kind
            daughters = self._daughters(index)
            shape = f"{name}({' '.join(each.shape for each in daughters)})"
            nodes.append(Node(name, shape, resonance.legs, daughters))
        for n, (leg, role) in enumerate(zip(topology.legs, topology.roles, strict=True)):
            nodes += [Node(role.value, role.value, (n,))] * (leg.mother == mother)
        return tuple(sorted(nodes, key=lambda node: node.shape))

    def _label(self, legs: tuple[int, ...]) -> str:
        roles = {self._topology.roles[leg] for leg in legs}
        return next(label for role, label in _LABELS.items() if role in roles)


def _named(sisters: tuple[Node, ...], pt: Floats) -> dict[str, Ints]:
    """The legs of these nodes and of all their descendants."""
    families: dict[str, dict[str, list[Node]]] = defaultdict(lambda: defaultdict(list))
    for node in sisters:
        families[node.name][node.shape].append(node)
    found: dict[str, Ints] = {}
    for name, shapes in families.items():
        members = [each for twins in shapes.values() for each in _hardest_first(twins, pt)]
        for number, member in enumerate(members, 1):
            start = f"{name}{number}" if len(members) > 1 else name
            found |= {start + rest: legs for rest, legs in member.items()}
    return found


def _hardest_first(twins: list[Node], pt: Floats) -> list[dict[str, Ints]]:
    """For the hardest twin of each row, the next and so on: the legs under each end of a name."""
    parts = [
        {"": np.tile(node.legs, (len(pt), 1))}
        | {f"_{name}": legs for name, legs in _named(node.daughters, pt).items()}
        for node in twins
    ]
    order = np.argsort([-pt[:, node.legs].max(axis=1) for node in twins], axis=0, kind="stable")
    stacked = {rest: np.stack([part[rest] for part in parts]) for rest in parts[0]}
    rows = np.arange(len(pt))
    return [{rest: legs[twin, rows] for rest, legs in stacked.items()} for twin in order]
