"""What a selection may cut on: the momenta and angles of tracks, of pairs and of their parent.

No observable is negative. Only the order of its values matters, so each is written in its
cheapest form, and neither units nor constant factors play a part.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from hepeff._arrays import Singles
from hepeff._jit import kernel
from hepeff.eff.laboratory.placements import Tracks

Group = tuple[int, ...]
Summary = Literal["", "least", "largest", "second largest", "sum", "product"]
TINY = np.float32(1e-12)


class Observable(NamedTuple):
    """A quantity of one track, one pair or the parent, or a `summary` of it over several.

    Each of the `subjects` lists its tracks; that of the parent lists none. With `scattering`, a
    track's quantity is divided by the form of its resolution, 1 + scattering / pT. It is zero
    for a track whose pT is below the `threshold`. Both are in the unit of the momenta.
    """

    quantity: str
    subjects: tuple[Group, ...]
    summary: Summary = ""
    scattering: float = 0.0
    threshold: float = 0.0


# What a factor of the selection depends on: one function of one or two observables, which is
# applied to each of the copies listed. A product of f(p, η) over the tracks has a copy for each.
Arguments = tuple[tuple[Observable, ...], ...]


class Values(dict[Observable, Singles]):
    """The observables of some `tracks`, each of shape (rows,) and computed when first read."""

    def __init__(self, tracks: Tracks) -> None:
        self.x, self.y, self.z = tracks.momenta
        self.velocity, self.rows = tracks.velocity, len(tracks)

    def __missing__(self, key: Observable) -> Singles:
        if key.summary:
            self[key] = _SUMMARIES[key.summary]([self._term(key, one) for one in key.subjects])
        else:
            self[key] = _QUANTITIES[key.quantity](self, *key.subjects[0])
        return self[key]

    def _term(self, key: Observable, subject: Group) -> Singles:
        """What one subject contributes to a summary."""
        value = self.of(key.quantity, *subject)
        if key.scattering:
            pt = self.of("pT", *subject)
            value = value * pt / (pt + key.scattering)
        return value * (self.of("pT", *subject) >= key.threshold) if key.threshold else value

    def of(self, quantity: str, *tracks: int) -> Singles:
        """A quantity of one track, of one pair, or without any `tracks` of the parent."""
        return self[Observable(quantity, (tracks,))]


@kernel
def _size(x: Singles, y: Singles) -> Singles:
    """sqrt(x² + y²), which is never quite zero, so that it can divide. np.hypot is far slower."""
    size = np.empty(len(x), np.float32)
    for row in range(len(x)):
        size[row] = np.sqrt(x[row] * x[row] + y[row] * y[row] + TINY * TINY)
    return size


def _exp_eta(pt: Singles, p: Singles, pz: Singles) -> Singles:
    """exp η = (p + pz) / pT, in a form that does not cancel for backward tracks."""
    size = np.abs(pz)
    return pt / (p + size) + (size + pz) / pt


def _exp_rapidity(v: Values) -> Singles:
    """exp y = (E + pz) / mT of the parent."""
    transverse = np.sqrt(1 + v.velocity[0] ** 2)
    return _exp_eta(transverse, np.sqrt(1 + v.of("parent p") ** 2), v.velocity[1])


def _angle_to_parent(v: Values, i: int) -> Singles:
    """The sine of the angle between track i and the parent, which flies in the xz plane."""
    in_plane = (v.x[i] * v.velocity[1] - v.z[i] * v.velocity[0]) / v.of("parent p")
    return _size(in_plane, v.y[i]) / v.of("p", i)


def _opening_angle(v: Values, i: int, j: int) -> Singles:
    """2 sin(θ / 2), the distance between the two tracks' unit vectors."""
    ratio = v.of("p", i) / v.of("p", j)
    x, y, z = (axis[i] - ratio * axis[j] for axis in (v.x, v.y, v.z))
    return _size(_size(x, y), z) / v.of("p", i)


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
    "product": lambda each: reduce(np.multiply, each),
}
# The flight distance is not seen, but an impact parameter is that distance times the angle to the
# parent, and the distance grows with the boost.
OF_TRACK: dict[str, Callable[..., Singles]] = {
    "pT": lambda v, i: _size(v.x[i], v.y[i]),
    "p": lambda v, i: _size(v.of("pT", i), v.z[i]),
    "eta": lambda v, i: _exp_eta(v.of("pT", i), v.of("p", i), v.z[i]),
    "angle": _angle_to_parent,
    "impact": lambda v, i: v.of("angle", i) * v.of("parent p"),
    "transverse impact": lambda v, i: np.abs(v.y[i] * v.velocity[0]) / v.of("pT", i),
}
OF_PAIR: dict[str, Callable[..., Singles]] = {
    "pair pT": lambda v, i, j: _size(v.x[i] + v.x[j], v.y[i] + v.y[j]),
    "opening angle": _opening_angle,
    "separation": _separation,
}
# The parent's momenta are over its mass. Sums of the tracks would differ from them by rounding,
# which would tell an event from its controls if all parents are alike.
_OF_PARENT: dict[str, Callable[..., Singles]] = {
    "parent pT": lambda v: v.velocity[0] + TINY,
    "parent p": lambda v: _size(*v.velocity),
    "parent eta": lambda v: _exp_eta(v.of("parent pT"), v.of("parent p"), v.velocity[1]),
    "parent rapidity": _exp_rapidity,
}
_QUANTITIES = OF_TRACK | OF_PAIR | _OF_PARENT
