"""What a selection may cut on: the momenta and angles of tracks, of pairs and of their parent.

No observable is negative. Only the order of its values matters, so each is written in its
cheapest form, and neither units nor constant factors play a part.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations, product
from typing import Literal, NamedTuple

import numpy as np

from hepeff._arrays import Singles
from hepeff.eff.laboratory.placements import Tracks

Group = tuple[int, ...]
Summary = Literal["", "least", "largest", "second largest", "sum"]
TINY = np.float32(1e-12)


class Observable(NamedTuple):
    """A quantity of one track, one pair or the parent, or a `summary` of it over several.

    Each of the `subjects` lists its tracks; that of the parent lists none. With `scattering`, a
    track's quantity is divided by the form of its resolution, 1 + scattering / pT. It is zero
    for a track whose pT is below the `threshold`.
    """

    quantity: str
    subjects: tuple[Group, ...]
    summary: Summary = ""
    scattering: float = 0.0
    threshold: float = 0.0


class Values(dict[Observable, Singles]):
    """The observables of some decays in the laboratory, each computed when it is first read."""

    def __init__(self, tracks: Tracks) -> None:
        self.x, self.y, self.z = tracks.momenta
        self.velocity, self.rows = tracks.velocity, len(tracks)

    def __missing__(self, key: Observable) -> Singles:
        if key.summary:
            each = [self[key._replace(subjects=(one,), summary="")] for one in key.subjects]
            self[key] = _SUMMARIES[key.summary](each)
        elif key.threshold:
            hard = self.of("pT", *key.subjects[0]) > key.threshold
            self[key] = self[key._replace(threshold=0.0)] * hard
        elif key.scattering:
            pt = self.of("pT", *key.subjects[0])
            self[key] = self[key._replace(scattering=0.0)] * pt / (pt + key.scattering)
        else:
            self[key] = _QUANTITIES[key.quantity](self, *key.subjects[0])
        return self[key]

    def of(self, quantity: str, *tracks: int) -> Singles:
        return self[Observable(quantity, (tracks,))]


def _size(*components: Singles) -> Singles:
    total = components[0] * components[0]
    for component in components[1:]:
        total += component * component
    total += TINY * TINY
    return np.sqrt(total, out=total)


def _exp_eta(pt: Singles, p: Singles, pz: Singles) -> Singles:
    """(p + pz) / pT, in a form that does not cancel for backward tracks."""
    forward = (p + np.abs(pz)) / pt
    return np.where(pz < 0, 1 / forward, forward)


def _exp_rapidity(v: Values) -> Singles:
    transverse = np.sqrt(1 + v.velocity[0] ** 2)
    return _exp_eta(transverse, np.sqrt(1 + v.of("parent boost") ** 2), v.velocity[1])


def _angle_to_parent(v: Values, i: int) -> Singles:
    in_plane = (v.x[i] * v.velocity[1] - v.z[i] * v.velocity[0]) / v.of("parent boost")
    return _size(in_plane, v.y[i]) / v.of("p", i)


def _opening_angle(v: Values, i: int, j: int) -> Singles:
    ratio = v.of("p", i) / v.of("p", j)
    return _size(*(axis[i] - ratio * axis[j] for axis in (v.x, v.y, v.z))) / v.of("p", i)


def _separation(v: Values, i: int, j: int) -> Singles:
    """2 (cosh Δη − cos Δφ) is ΔR² for neighbours, and follows from the opening angle."""
    inverse_sines = v.of("p", i) * v.of("p", j) / (v.of("pT", i) * v.of("pT", j))
    return v.of("opening angle", i, j) ** 2 * inverse_sines


def _second_largest(each: Sequence[Singles]) -> Singles:
    return reduce(np.maximum, (np.minimum(a, b) for a, b in combinations(each, 2)))


_SUMMARIES: dict[str, Callable[[Sequence[Singles]], Singles]] = {
    "least": lambda each: reduce(np.minimum, each),
    "largest": lambda each: reduce(np.maximum, each),
    "second largest": _second_largest,
    "sum": lambda each: reduce(np.add, each),
}
# The flight distance is not seen, but an impact parameter is that distance times the angle to the
# parent, and the distance grows with the boost.
_OF_TRACK: dict[str, Callable[..., Singles]] = {
    "pT": lambda v, i: _size(v.x[i], v.y[i]),
    "p": lambda v, i: _size(v.of("pT", i), v.z[i]),
    "eta": lambda v, i: _exp_eta(v.of("pT", i), v.of("p", i), v.z[i]),
    "angle": _angle_to_parent,
    "impact": lambda v, i: v.of("angle", i) * v.of("parent boost"),
    "transverse impact": lambda v, i: np.abs(v.y[i] * v.velocity[0]) / v.of("pT", i),
}
_OF_PAIR: dict[str, Callable[..., Singles]] = {
    "pair pT": lambda v, i, j: _size(v.x[i] + v.x[j], v.y[i] + v.y[j]),
    "opening angle": _opening_angle,
    "separation": _separation,
}
_OF_PARENT: dict[str, Callable[..., Singles]] = {
    "parent pT": lambda v: _size(v.x.sum(axis=0)),
    "parent p": lambda v: _size(v.of("parent pT"), v.z.sum(axis=0)),
    "parent eta": lambda v: _exp_eta(v.of("parent pT"), v.of("parent p"), v.z.sum(axis=0)),
    "parent rapidity": _exp_rapidity,
    "parent boost": lambda v: _size(*v.velocity),
}
_QUANTITIES = _OF_TRACK | _OF_PAIR | _OF_PARENT
# Detectors are calibrated in pT or p against η, and resolve an impact parameter according to pT.
_JOINT = (("pT", "eta"), ("p", "eta"), ("angle", "pT"), ("impact", "pT"))
_DISPLACEMENTS = ("angle", "impact", "transverse impact")
_ENDS: tuple[Summary, ...] = ("least", "largest")
# The pT below which multiple scattering dominates that resolution, over that of a typical track.
SCATTERINGS = np.geomspace(0.25, 4.0, 7)
# The pT that makes a track hard for a trigger, in the same unit.
THRESHOLDS = np.geomspace(0.5, 2.0, 7)

# One function of one or two observables, applied to each of the copies listed.
Arguments = tuple[tuple[Observable, ...], ...]


def candidate_arguments(
    identical: Sequence[Group], masses: Sequence[Group], typical_pt: float
) -> list[Arguments]:
    """Everything that a factor of the selection may be a function of.

    A factor acts alike on a group of tracks: all, those of one mass, all but those, or one class
    of identical ones. `identical` and `masses` each hold every daughter once.
    """
    everyone = tuple(sorted(i for group in identical for i in group))
    others = [tuple(i for i in everyone if i not in group) for group in masses]
    groups = list(dict.fromkeys(tuple(sorted(g)) for g in (everyone, *masses, *others, *identical)))
    found: list[Arguments] = []
    for group in filter(None, groups):
        tracks = tuple((i,) for i in group)
        found += [each for quantity in _OF_TRACK for each in _alike(quantity, tracks)]
        found += [_each(tracks, *quantities) for quantities in _JOINT]
        if len(group) > 1:
            hardest = Observable("pT", tracks, "largest")
            second = Observable("pT", tracks, "second largest" if len(group) > 2 else "least")
            found += [((Observable("pT", tracks, "sum"),),), ((second,),), ((hardest, second),)]
    # Cuts on the significance of the impact parameter, of every track or of at least one.
    tracks, scatterings = tuple((i,) for i in everyone), SCATTERINGS * typical_pt
    for quantity, end, scattering in product(_DISPLACEMENTS, _ENDS, scatterings.tolist()):
        found.append(((Observable(quantity, tracks, end, scattering),),))
    # A trigger line asks for one track that is both hard and displaced.
    for quantity, threshold in product(_DISPLACEMENTS, (THRESHOLDS * typical_pt).tolist()):
        found.append(((Observable(quantity, tracks, "largest", typical_pt, threshold),),))
    pair_groups = [tuple(combinations(group, 2)) for group in groups if len(group) > 1]
    for a, b in combinations(identical, 2):
        pair_groups.append(tuple((min(i, j), max(i, j)) for i in a for j in b))
    found += [each for pairs in pair_groups for name in _OF_PAIR for each in _alike(name, pairs)]
    found += [of_parent(quantity) for quantity in ("pT", "p", "eta", "rapidity")]
    return list(dict.fromkeys([*found, of_parent("pT", "rapidity")]))


def of_parent(*quantities: str) -> Arguments:
    """The arguments of a factor that depends on the parent alone."""
    return _each(((),), *(f"parent {quantity}" for quantity in quantities))


def _each(subjects: tuple[Group, ...], *quantities: str) -> Arguments:
    return tuple(tuple(Observable(name, (one,)) for name in quantities) for one in subjects)


def _alike(quantity: str, subjects: tuple[Group, ...]) -> list[Arguments]:
    """A factor for each subject, and one for either extreme among them."""
    ends = _ENDS if len(subjects) > 1 else ()
    return [_each(subjects, quantity), *(((Observable(quantity, subjects, e),),) for e in ends)]
