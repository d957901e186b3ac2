"""The paper's selections, applied to decays that are turned and boosted into the laboratory."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from hepeff import kinematics
from hepeff._arrays import Floats, Ints
from hepeff._jit import inlined, kernel

ACCEPTANCE = (math.tan(0.01), math.tan(0.4))  # of pT / pz, for every track
HADRON_TRIGGER_PT = 3.7
FLIGHT_MM = 8.0


class Selection(NamedTuple):
    """Lower limits in GeV and mm: `track_` for every daughter, `hardest_` for at least one."""

    parent_pt: float = 0.0
    parent_p: float = 0.0
    track_pt: float = 0.0
    track_p: float = 0.0
    track_ip_chi2: float = 0.0
    hardest_pt: float = 0.0
    hardest_p: float = 0.0
    hardest_ip: float = 0.0
    hardest_muon_pt: float = 0.0  # the muons are the last two daughters
    hadron_trigger_fraction: float = 0.0  # of the events, which must fire that trigger themselves

    def keeps_parent(self, parents: Floats) -> np.ndarray:
        pt2 = parents[:, 1] ** 2 + parents[:, 2] ** 2
        return (pt2 > self.parent_pt**2) & (pt2 + parents[:, 3] ** 2 > self.parent_p**2)


D0 = Selection(
    parent_pt=3.0,
    track_pt=0.5,
    track_p=3.0,
    hardest_pt=1.7,
    hardest_p=10.0,
    hadron_trigger_fraction=1 / 3,
)
D0_TIGHT = D0._replace(track_pt=0.6, hadron_trigger_fraction=1.0)
B0 = Selection(
    parent_pt=4.0,
    parent_p=40.0,
    track_ip_chi2=9.0,
    hardest_pt=0.2,
    hardest_p=10.0,
    hardest_ip=1.0,
    hardest_muon_pt=1.8,
)


class Collisions(NamedTuple):
    """All that decides the fate of a decay besides its own kinematics, one row for each trial."""

    parents: Floats
    rotations: Floats
    calorimeter_noise: Floats
    trigger_lot: Floats

    @classmethod
    def draw(cls, parents: Floats, rng: np.random.Generator) -> "Collisions":
        size = len(parents)
        rotations = np.ascontiguousarray(Rotation.random(size, rng).as_matrix())
        return cls(parents, rotations, rng.standard_normal((size, 4)), rng.random(size))

    def in_laboratory(self, at_rest: Floats, rows: Ints) -> Floats:
        """The daughters of the decays `rows`, each in its own trial."""
        turned = at_rest[rows]
        turned[..., 1:] = turned[..., 1:] @ self.rotations[rows].swapaxes(1, 2)
        return kinematics.from_rest_frame(turned, self.parents[rows, None])


@kernel
def count_passes(
    at_rest: Floats, first: Ints, trials: int, collisions: Collisions, mass: float, cuts: Selection
) -> Ints:
    """How often decay i passes the cuts on its daughters, in `trials` trials from `first[i]` on."""
    counts = np.zeros(len(at_rest), np.int64)
    for i in range(len(at_rest)):
        for trial in range(first[i], first[i] + trials):
            counts[i] += _passes(at_rest, i, collisions, trial, mass, cuts)
    return counts


@inlined
def _passes(
    at_rest: Floats, i: int, collisions: Collisions, trial: int, mass: float, cuts: Selection
) -> bool:
    parents, turn = collisions.parents, collisions.rotations
    pe, px, py, pz = parents[trial, 0], parents[trial, 1], parents[trial, 2], parents[trial, 3]
    hardest_pt = hardest_p = hardest_ip = hardest_muon_pt = hardest_cluster = 0.0
    for k in range(4):
        e, a, b, c = at_rest[i, k, 0], at_rest[i, k, 1], at_rest[i, k, 2], at_rest[i, k, 3]
        x = turn[trial, 0, 0] * a + turn[trial, 0, 1] * b + turn[trial, 0, 2] * c
        y = turn[trial, 1, 0] * a + turn[trial, 1, 1] * b + turn[trial, 1, 2] * c
        z = turn[trial, 2, 0] * a + turn[trial, 2, 1] * b + turn[trial, 2, 2] * c
        energy = (e * pe + x * px + y * py + z * pz) / mass
        shift = (e + energy) / (pe + mass)
        x, y, z = x + shift * px, y + shift * py, z + shift * pz

        pt, p = math.sqrt(x * x + y * y), math.sqrt(x * x + y * y + z * z)
        if not (pt > cuts.track_pt and p > cuts.track_p):
            return False
        if not ACCEPTANCE[0] * z < pt < ACCEPTANCE[1] * z:
            return False
        cos2 = (x * px + y * py + z * pz) ** 2 / (p * p * (px * px + py * py + pz * pz))
        ip = FLIGHT_MM * math.sqrt(max(1 - cos2, 0.0))
        if (ip / (0.015 + 0.029 / pt)) ** 2 < cuts.track_ip_chi2:
            return False

        # The hadron calorimeter measures the energy to 80% / √E ⊕ 10%.
        resolution = math.sqrt(0.64 / energy + 0.01)
        cluster = pt * (1 + resolution * collisions.calorimeter_noise[trial, k])
        hardest_cluster, hardest_ip = max(hardest_cluster, cluster), max(hardest_ip, ip)
        hardest_pt, hardest_p = max(hardest_pt, pt), max(hardest_p, p)
        if k >= 2:
            hardest_muon_pt = max(hardest_muon_pt, pt)

    triggered_by_others = collisions.trigger_lot[trial] >= cuts.hadron_trigger_fraction
    return (
        hardest_pt > cuts.hardest_pt
        and hardest_p > cuts.hardest_p
        and hardest_ip >= cuts.hardest_ip
        and hardest_muon_pt > cuts.hardest_muon_pt
        and (triggered_by_others or hardest_cluster > HADRON_TRIGGER_PT)
    )
