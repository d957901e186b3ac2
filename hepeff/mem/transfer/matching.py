"""Which simulated jet stems from which parton.

Events are rows of arrays that are padded with NaN, and momenta are (E, px, py, pz) in GeV.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from hepeff._arrays import Flags, Floats, Ints
from hepeff.errors import InputError
from hepeff.kinematics.four_vectors import from_rest_frame, mass, to_rest_frame
from hepeff.mem.events.momenta import Collection
from hepeff.mem.particles import B_QUARK, GLUON, JETS
from hepeff.mem.transfer.effects import Origin

# The cost of matching grows as jets times partons. Far beyond any event, the rest is left out.
MOST_OBJECTS = 32
# A leftover jet joins a parton if it cuts the momentum that is unaccounted for to this fraction.
_MUST_EXPLAIN = 0.7
# Mass and reach (three widths, or the spread between generators) of the W, Z and Higgs bosons.
_W, _NEUTRAL = (80.4, 6.3), ((91.19, 7.5), (125.0, 1.0))


@dataclass(frozen=True)
class MatchedJets:
    """One row for each jet that stems from a parton; energies in GeV.

    `origin` holds values of `Origin`. By default it tells only b from light jets.
    """

    e_obs: Floats
    e_true: Floats
    pt_obs: Floats
    eta: Floats
    is_b: Flags
    origin: Ints = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        origin = self.is_b if self.origin is None else self.origin
        object.__setattr__(self, "origin", np.asarray(origin, dtype=np.int64))

    def __len__(self) -> int:
        return len(self.e_obs)

    def __getitem__(self, rows: Flags | NDArray[np.intp]) -> "MatchedJets":
        return MatchedJets(**{name: column[rows] for name, column in vars(self).items()})

    @property
    def pt_true(self) -> Floats:
        """The parton's energy, projected as its jet's is."""
        return self.e_true / np.cosh(self.eta)

    def energy_threshold(self, pt_min: float) -> Floats:
        """The measured energy below which each jet would have failed a cut on its pT."""
        return pt_min * self.e_obs / self.pt_obs


@dataclass(frozen=True)
class Padded:
    """Momenta of shape (events, objects, 4), and further columns, which are padded with −1."""

    p: Floats
    columns: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, objects: Collection, keep: Iterable[str] = ()) -> "Padded":
        counts = objects.counts
        place = np.arange(len(objects.owner)) - (np.cumsum(counts) - counts)[objects.owner]
        objects, place = objects.take(place < MOST_OBJECTS), place[place < MOST_OBJECTS]
        shape = objects.size, int(place.max(initial=0)) + 1
        p = np.full((*shape, 4), np.nan)
        p[objects.owner, place] = np.column_stack([objects[k] for k in ("E", "px", "py", "pz")])
        p[np.hypot(p[..., 1], p[..., 2]) == 0] = np.nan
        columns = {key: np.full(shape, -1, np.result_type(objects[key], np.int64)) for key in keep}
        for key, column in columns.items():
            column[objects.owner, place] = objects[key]
        return cls(p, columns)

    def __getitem__(self, key: str) -> NDArray[Any]:
        return self.columns[key]

    @cached_property
    def exists(self) -> Flags:
        return np.asarray(np.isfinite(self.p).all(axis=-1))

    @cached_property
    def pt(self) -> Floats:
        return np.hypot(self.p[..., 1], self.p[..., 2])

    @cached_property
    def eta(self) -> Floats:
        return np.arcsinh(self.p[..., 3] / self.pt)

    @cached_property
    def phi(self) -> Floats:
        return np.arctan2(self.p[..., 2], self.p[..., 1])

    def distances(self, other: "Padded") -> Floats:
        """ΔR, of shape (events, own objects, the other's); infinite where either is absent."""
        turn = np.pi - np.abs(np.pi - np.abs(self.phi[:, :, None] - other.phi[:, None]))
        found = np.hypot(self.eta[:, :, None] - other.eta[:, None], turn)
        return np.where(np.isnan(found), np.inf, found)

    def only(self, kept: Flags) -> "Padded":
        return replace(self, p=np.where(kept[..., None], self.p, np.nan))

    def total(self) -> Floats:
        return np.asarray(np.nansum(self.p, axis=1))


def read_jets(jets: ak.Array, index: ak.Array | None, keep: Iterable[str] = ()) -> Padded:
    """With the column `parton`, if there is an index."""
    found, keep = Collection.read(jets, "jets", keep=keep), list(keep)
    if index is None:
        return Padded.of(found, keep)
    if index.ndim != 2 or not np.array_equal(ak.to_numpy(ak.num(index)), found.counts):
        msg = "the parton index must hold one value for each jet"
        raise InputError(msg)
    return Padded.of(found.replace(parton=ak.to_numpy(ak.flatten(index))), [*keep, "parton"])


def read_partons(partons: ak.Array, index: ak.Array | None) -> Padded:
    """The final state of the hard process, with `pdgId` and each one's `place` in the input."""
    if index is not None and ak.any(index >= ak.num(partons)):
        msg = (
            "a jet's parton index lies beyond the partons of its event: give the index into "
            "these partons, or none, which matches in ΔR"
        )
        raise InputError(msg)
    has_status = "status" in partons.fields
    found = Collection.read(partons, "partons", keep=["pdgId"] + ["status"] * has_status)
    found = found.replace(place=ak.to_numpy(ak.flatten(ak.local_index(partons))))
    return Padded.of(found.take(found["status"] == 1) if has_status else found, ["pdgId", "place"])


def quarks_of(partons: Padded) -> Padded:
    """The quarks and gluons, with their `origin`."""
    size = np.abs(partons["pdgId"])
    known = {B_QUARK: Origin.B, 4: Origin.CHARM, GLUON: Origin.GLUON}
    origin = np.select([size == code for code in known], list(known.values()), Origin.LIGHT)
    return Padded(partons.p, partons.columns | {"origin": origin}).only(np.isin(size, JETS))


def pairs(jets: Padded, quarks: Padded, max_distance: float) -> Flags:
    """Of shape (events, jets, quarks): by the index, or where both have no other one so near."""
    distance = jets.distances(quarks)
    if "parton" in jets.columns:
        chosen = jets["parton"][:, :, None] == quarks["place"][:, None]
        return np.asarray(chosen & np.isfinite(distance))
    near = distance < max_distance
    return np.asarray(near & (near.sum(2, keepdims=True) == 1) & (near.sum(1, keepdims=True) == 1))


def match_jets(
    jets: ak.Array, partons: ak.Array, *, index: ak.Array | None = None, max_distance: float = 0.3
) -> MatchedJets:
    """Pair jets with the quarks and gluons that made them, for a fit of the response alone.

    `match_events` gives what a fit of the whole detector model needs.

    Parameters
    ----------
    jets, partons
        For each event a list of four-momenta in GeV. `partons` have a `pdgId` and may hold other
        particles too; if they have a `status`, only those with status 1 count.
    index
        For each jet its place in `partons`, or −1. Without it, a jet and a parton are paired if
        they lie within `max_distance` in ΔR of each other, and of no other parton or jet.
    """
    seen, quarks = read_jets(jets, index), quarks_of(read_partons(partons, index))
    event, jet, quark = np.nonzero(pairs(seen, quarks, max_distance))
    origin, energy = quarks["origin"][event, quark], quarks.p[event, quark, 0]
    measured = seen.p[event, jet, 0], seen.pt[event, jet], seen.eta[event, jet]
    return MatchedJets(measured[0], energy, *measured[1:], origin == Origin.B, origin)


def summed(jets: Padded, paired: Flags) -> Padded:
    """For each quark its jet, or the sum of those that an index gives it."""
    p = np.einsum("ejq,ejk->eqk", paired, np.nan_to_num(jets.p))
    return Padded(p, {}).only(paired.sum(axis=1) > 0)


def with_leftovers(jets: Padded, quarks: Padded, paired: Flags) -> Flags:
    """Give each quark without a jet the unpaired jet, if any, that accounts for its momentum.

    The weights cannot tell a jet that was kicked out of the matching cone from one that was not, so
    the model must describe both.
    """
    paired, events = paired.copy(), np.arange(len(paired))
    eta, phi = quarks.eta[:, None], quarks.phi[:, None]
    # Each jet's momentum in the frame in which the quark has η = φ = 0, in units of the quark's pT.
    turn, apart = jets.phi[:, :, None] - phi, jets.eta[:, :, None] - eta
    size = jets.pt[:, :, None] / quarks.pt[:, None]
    along = size * np.array([np.cos(turn), np.sin(turn), np.sinh(apart)])
    lacking = np.sqrt((1 - along[0]) ** 2 + along[1] ** 2 + along[2] ** 2)
    while True:
        is_free = ~paired.any(axis=2, keepdims=True) & ~paired.any(axis=1, keepdims=True)
        left = np.where(is_free & np.isfinite(lacking), lacking, np.inf).reshape(len(paired), -1)
        best = left.argmin(axis=1)
        if not (joins := left[events, best] < _MUST_EXPLAIN).any():
            return paired
        paired[events[joins], *np.unravel_index(best[joins], paired.shape[1:])] = True


def is_before_radiation(partons: Padded) -> bool:
    """Whether the partons' pT adds up to zero, as in an LHE record, which NanoAOD rounds."""
    total = np.linalg.norm(partons.total()[:, 1:3], axis=1)
    return bool(np.mean(total < 0.01 * np.nansum(partons.pt, axis=1)) > 0.5)


def boosted_to(partons: Padded, recoil: Floats, rapidity_shift: Floats) -> Padded:
    """The partons after initial-state radiation has given them this pT and changed their y."""
    before = partons.total()
    energy = np.sqrt(mass(before) ** 2 + (recoil**2).sum(axis=1))
    y = np.arctanh(before[:, 3] / before[:, 0]) + rapidity_shift
    at_rest = to_rest_frame(partons.p, before[:, None])
    p = from_rest_frame(at_rest, np.column_stack([energy, recoil, 0 * y])[:, None])
    return replace(
        partons,
        p=from_rest_frame(p, np.column_stack([np.cosh(y), 0 * recoil, np.sinh(y)])[:, None]),
    )


def along_jets(quarks: Padded, seen: Padded) -> Floats:
    """The momenta that the weights give to the quarks: along their jets, `seen`.

    A shower turns the two quarks of a boson towards each other, and keeps the boson's mass by
    giving their jets a mass. A parton along such a jet needs more energy to make the same boson.
    """
    p, code = quarks.p, quarks["pdgId"]
    pair_mass = mass(p[:, :, None] + p[:, None])
    is_opposite = code[:, :, None] * code[:, None] < 0
    is_light = np.abs(code) < B_QUARK
    is_charged = is_opposite & ((code[:, :, None] + code[:, None]) % 2 == 1)
    is_charged &= is_light[:, :, None] & is_light[:, None]
    twin = np.where(code == GLUON, code, -code)
    is_neutral = (code[:, :, None] == twin[:, None]) & ~np.eye(code.shape[1], dtype=bool)
    bosons = [(is_charged, *_W), *((is_neutral, *each) for each in _NEUTRAL)]
    off = np.min([np.where(fits, abs(pair_mass - m) / reach, 2) for fits, m, reach in bosons], 0)
    off = np.nan_to_num(off, nan=2.0)
    partner = np.take_along_axis(p, off.argmin(axis=2)[..., None], axis=1)
    size = np.linalg.norm(p[..., 1:], axis=-1, keepdims=True)
    direction = seen.p[..., 1:] / np.linalg.norm(seen.p[..., 1:], axis=-1, keepdims=True)
    turned = np.concatenate([p[..., :1], size * direction], axis=-1)
    metric = np.array([1.0, -1, -1, -1])
    factor = np.clip(((p * partner) @ metric) / ((turned * partner) @ metric), 0.5, 2)
    return turned * np.where(off.min(axis=2) < 1, factor, 1.0)[..., None]
