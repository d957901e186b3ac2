"""The arguments among which the cuts and the factors of a selection are chosen.

The search starts from a fixed list. Further candidates grow from the factors that it has taken:
the same with other parameters or on other tracks, and joint factors of two of their observables.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from hepeff.eff.laboratory.observables import (
    OF_PAIR,
    OF_TRACK,
    Arguments,
    Group,
    Observable,
    Summary,
)
from hepeff.eff.laboratory.tuning import TUNING

# Detectors are calibrated in pT or p against η, and resolve an impact parameter according to pT.
_JOINT = (("pT", "eta"), ("p", "eta"), ("angle", "pT"), ("impact", "pT"))
_DISPLACEMENTS = ("angle", "impact", "transverse impact")
_ENDS: tuple[Summary, ...] = ("least", "largest")
# A flight distance is a decay time times this.
_BOOST = Observable("parent p", ((),))


@dataclass(frozen=True)
class Candidates:
    """What the selection of a decay may depend on.

    Attributes
    ----------
    identical, masses
        The identical daughters, and those of equal mass. Each holds every daughter once.
    typical_pt, known_thresholds
        The median pT of a track, and any pT at which a trigger is known to start.
    """

    identical: Sequence[Group]
    masses: Sequence[Group]
    typical_pt: float
    known_thresholds: tuple[float, ...] = ()

    @cached_property
    def groups(self) -> list[tuple[Group, ...]]:
        """The tracks that a factor may treat alike, each as a subject of its own.

        They are all tracks, which come first, those of one mass, all but those, or identical ones.
        """
        everyone = [i for group in self.identical for i in group]
        others = [[i for i in everyone if i not in group] for group in self.masses]
        groups = filter(None, (everyone, *self.masses, *others, *self.identical))
        return list(dict.fromkeys(tuple((i,) for i in sorted(group)) for group in groups))

    @cached_property
    def arguments(self) -> list[Arguments]:
        """The fixed list."""
        found = [*self._of_tracks(), *self._of_significances(), *self._of_pairs()]
        found += [of_parent(quantity) for quantity in ("pT", "p", "eta", "rapidity")]
        return list(dict.fromkeys([*found, of_parent("pT", "rapidity")]))

    @property
    def observables(self) -> list[Observable]:
        """What a sharp cut may act on. One on a single copy would tell identical tracks apart."""
        return list(dict.fromkeys(o for each in self.arguments if len(each) == 1 for o in each[0]))

    def regrouped(self, used: Sequence[Arguments]) -> Iterator[Arguments]:
        """The significances in use, taken over each other group of tracks."""
        for observable, tracks in product(_observables(used), self.groups):
            if observable.scattering and (len(tracks) > 1 or observable.summary in _ENDS):
                yield _alone(observable._replace(subjects=tracks))

    def _of_tracks(self) -> Iterator[Arguments]:
        for tracks in self.groups:
            for quantity in OF_TRACK:
                yield from _each_and_ends(tracks, quantity)
            yield from (_each(tracks, *quantities) for quantities in _JOINT)
            if len(tracks) > 1:
                second = Observable("pT", tracks, "second largest" if len(tracks) > 2 else "least")
                yield _alone(second)
                yield _alone(Observable("pT", tracks, "largest"), second)
                yield _alone(Observable("pT", tracks, "sum"))
            if len(tracks) == 2:  # As in a trigger on two muons.
                yield _alone(Observable("pT", tracks, "product"))

    def _of_significances(self) -> Iterator[Arguments]:
        """Impact parameters over their resolution: of every track, of one, or of one hard track."""
        tracks, unit = self.groups[0], self.typical_pt
        thresholds = [*self.known_thresholds, *(unit * each for each in TUNING.thresholds)]
        for quantity in _DISPLACEMENTS:
            for end, scattering in product(_ENDS, TUNING.scatterings):
                yield _alone(Observable(quantity, tracks, end, unit * scattering))
            yield _alone(Observable(quantity, tracks, "second largest", unit))
            for threshold in thresholds:
                yield _alone(Observable(quantity, tracks, "largest", unit, threshold))

    def _of_pairs(self) -> Iterator[Arguments]:
        within = [[a + b for a, b in combinations(tracks, 2)] for tracks in self.groups]
        between = [
            [(min(pair), max(pair)) for pair in product(a, b)]
            for a, b in combinations(self.identical, 2)
        ]
        for pairs, quantity in product(filter(None, within + between), OF_PAIR):
            yield from _each_and_ends(tuple(pairs), quantity)


def retuned(observable: Observable, step: float) -> Iterator[Observable]:
    """The same with its resolution changed by the factor `step`, or its threshold by less."""
    for factor in (step, 1 / step):
        if observable.scattering:
            yield observable._replace(scattering=observable.scattering * factor)
        if observable.threshold:
            yield observable._replace(threshold=observable.threshold * factor ** (1 / 3))


def variants(arguments: Arguments, step: float) -> Iterator[Arguments]:
    """The same arguments with one observable `retuned`."""
    for observable in _observables([arguments]):
        for other in retuned(observable, step):
            yield _alone(*(other if each == observable else each for each in arguments[0]))


def interactions(used: Sequence[Arguments]) -> Iterator[Arguments]:
    """Joint factors of two observables in use.

    Two cuts do not multiply if either of them is enough, as for two trigger lines, or if both act
    on something unseen. All cuts on a displacement ask for a long enough decay time, so that only
    the tightest one counts. A cut on the flight distance is among those.
    """
    observables = _observables(used)
    if any(each.quantity in _DISPLACEMENTS for each in observables):
        observables.append(_BOOST)
    return (_alone(*pair) for pair in combinations(sorted(set(observables)), 2))


def of_parent(*quantities: str) -> Arguments:
    """The arguments of a factor that depends on the parent alone."""
    return _each(((),), *(f"parent {quantity}" for quantity in quantities))


def _observables(used: Sequence[Arguments]) -> list[Observable]:
    """Those of the factors that have a single copy."""
    return [observable for arguments in used if len(arguments) == 1 for observable in arguments[0]]


def _alone(*observables: Observable) -> Arguments:
    return (observables,)


def _each(subjects: tuple[Group, ...], *quantities: str) -> Arguments:
    return tuple(tuple(Observable(name, (one,)) for name in quantities) for one in subjects)


def _each_and_ends(subjects: tuple[Group, ...], quantity: str) -> list[Arguments]:
    """A factor for each subject, and one for either extreme among them."""
    ends = _ENDS if len(subjects) > 1 else ()
    return [_each(subjects, quantity), *(_alone(Observable(quantity, subjects, e)) for e in ends)]
