"""A toy experiment: decays in the laboratory, and their true efficiency by brute force.

It shares no code with the laboratory stage. Momenta are in GeV and lengths in mm.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from efficiency_cases import Case
from scipy.spatial.transform import Rotation

from hepeff import kinematics

PROBES, TRIALS, BATCH = 1000, 32_768, 50_000


class Event:
    """Decays in the laboratory. What belongs to a track has the shape (tracks, events)."""

    def __init__(self, tracks, rng):
        self.tracks, self.rng = tracks, rng  # (tracks, 4, events)
        self.pt = np.sqrt(tracks[:, 1] ** 2 + tracks[:, 2] ** 2)
        self.p = np.sqrt(self.pt**2 + tracks[:, 3] ** 2)
        self.eta = np.arcsinh(tracks[:, 3] / self.pt)

    @cached_property
    def parent(self):
        return self.tracks.sum(axis=0)

    def pt_of(self, *tracks):
        return np.hypot(*self.tracks[list(tracks), 1:3].sum(axis=0))

    def sine(self, i, vector):
        """The sine of the angle between track i and a four-momentum."""
        cross = np.cross(self.tracks[i, 1:], vector[1:], axis=0)
        return np.sqrt((cross**2).sum(axis=0) / (vector[1:] ** 2).sum(axis=0)) / self.p[i]

    def flight(self, ctau, mass):
        """A random flight distance."""
        size = np.sqrt((self.parent[1:] ** 2).sum(axis=0))
        return ctau * size / mass * self.rng.standard_exponential(len(size), np.float32)

    def impact(self, flight):
        """Each track's impact parameter, and its significance at LHCb's resolution."""
        ip = flight * np.array([self.sine(i, self.parent) for i in range(len(self.p))])
        return ip, ip / (0.015 + 0.029 / self.pt)


def smeared(tracks, resolution, rng, tail=0.0):
    """Change the size of each momentum by a Gaussian, ten times as wide in a share `tail`."""
    widths = resolution * np.where(rng.random(tracks[:, 0].shape) < tail, 10, 1)
    momenta = tracks[:, 1:] * rng.normal(1, widths)[:, None]
    squares = tracks[:, 0] ** 2 + (momenta**2 - tracks[:, 1:] ** 2).sum(axis=1)
    return np.concatenate([np.sqrt(np.abs(squares))[:, None], momenta], axis=1)


def everything(_):
    return 1.0


@dataclass(frozen=True)
class Experiment:
    """A decay, how its parent is made, and the chances that an event is generated and selected.

    Parents have dN/dpT ∝ pT / (1 + (pT / scale)²)³ above `least_pt`, and are flat in `rapidity`,
    unless `parents(size, rng)` makes them. The selected sample's momenta have the relative
    `resolution`. Events of both samples carry the `weight` of their parent's pT, and so does the
    true efficiency.
    """

    mass: float
    daughters: dict[str, float]
    selected: Callable
    least_pt: float = 0.0
    scale: float = 6.5
    rapidity: tuple[float, float] = (2.0, 4.5)
    generated: Callable = everything
    kept: Callable = everything  # a function of the decay alone, such as a mass veto
    identical: tuple = ()
    decays: Callable | None = None
    pt_is_variable: bool = False
    unit: float = 1.0
    parents: Callable | None = None
    resolution: float = 0.0
    weight: Callable | None = None

    def at_rest(self, size, rng):
        if self.decays:
            return self.decays(size, rng)
        return kinematics.phase_space(self.mass, list(self.daughters.values()), size, rng)

    def transformations(self, size, rng, pt=None):
        """Random rotations followed by the boosts of random parents, shape (4, 4, size)."""
        if pt is None:
            floor = 1 + (self.least_pt / self.scale) ** 2
            pt = self.scale * np.sqrt(floor / np.sqrt(1 - rng.random(size)) - 1)
        y, phi = rng.uniform(*self.rapidity, size), rng.uniform(-np.pi, np.pi, size)
        mt = np.hypot(pt, self.mass)
        parents = np.stack([mt * np.cosh(y), pt * np.cos(phi), pt * np.sin(phi), mt * np.sinh(y)])
        if self.parents:
            parents = self.parents(size, rng).T
        axes = np.tile(np.eye(4), (size, 1, 1))
        axes[:, 1:, 1:] = Rotation.random(size, rng).as_matrix()
        return kinematics.from_rest_frame(axes, parents.T[:, None]).transpose(1, 2, 0).copy()

    def sample(self, size, rng, selected):
        """The decays at rest and in the laboratory, each of shape (size, tracks, 4)."""
        parts = []
        while sum(len(rest) for rest, _ in parts) < size:
            rest = self.at_rest(BATCH, rng)
            lab = np.einsum("nik,kcn->icn", rest, self.transformations(BATCH, rng))
            event = Event(lab, rng)
            chance = self.generated(event)
            if selected:
                chance = chance * self.selected(event) * self.kept(rest)
            rows = rng.random(BATCH) < chance
            if selected and self.resolution:
                lab = smeared(lab, self.resolution, rng)
            parts.append((rest[rows], lab.transpose(2, 0, 1)[rows]))
        return [np.concatenate(arrays)[:size] for arrays in zip(*parts, strict=True)]

    def columns(self, lab):
        names = list(self.daughters)
        lab, count = self.unit * lab, len(names)
        chains = [(i, i + k) for k in range(2, count) for i in range(count - k + 1)]
        columns = {f"m{i + 1}to{j}": kinematics.mass(lab[:, i:j].sum(axis=1)) for i, j in chains}
        if self.pt_is_variable:
            columns["parent_pt"] = np.hypot(*lab.sum(axis=1).T[1:3])
        return columns | dict(zip(names, lab.transpose(1, 0, 2), strict=True))

    def truth(self, rest, lab, rng):
        """The efficiency of each decay, and its error."""
        values = np.empty((len(rest), 2))
        pool = self.transformations(16 * TRIALS, rng).astype(np.float32)
        for index, decay in enumerate(rest):
            start = rng.integers(15 * TRIALS)
            matrices = pool[..., start : start + TRIALS]
            if self.pt_is_variable:
                matrices = self.transformations(TRIALS // 8, rng, np.hypot(*lab[index].sum(0)[1:3]))
            turned = np.c_[decay[:, 0], Rotation.random(rng=rng).apply(decay[:, 1:])]
            event = Event(np.tensordot(turned.astype(matrices.dtype), matrices, 1), rng)
            chance = self.selected(event)
            weight = self.generated(event) * np.ones(len(chance))
            if self.weight:
                weight *= self.weight(np.hypot(*event.parent[1:3]))
            mean = np.average(chance, weights=weight)
            values[index] = mean, np.linalg.norm(weight * (chance - mean)) / weight.sum()
        return values.T * self.kept(rest)

    def case(self, size, seed=0):
        rng = np.random.default_rng(seed)
        both = [self.sample(size, rng, selected)[1] for selected in (False, True)]
        original, selected = map(self.columns, both)
        rest, lab = self.sample(PROBES, rng, selected=False)
        variables = [name for name in original if name not in self.daughters]
        options = {"decay": list(self.daughters), "identical": list(self.identical)}
        if self.weight:
            weights = (self.weight(np.hypot(*each.sum(axis=1).T[1:3])) for each in both)
            options |= dict(zip(("original_weight", "selected_weight"), weights, strict=True))
        truth = self.truth(rest, lab, rng)
        return Case(original, selected, self.columns(lab), *truth, variables, options)
