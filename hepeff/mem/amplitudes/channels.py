"""All subprocesses of a process string, grouped by their |M|², with their plans. Cached."""

import functools
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from hepeff._arrays import Floats
from hepeff.mem.amplitudes.graph import Graph
from hepeff.mem.amplitudes.plan import Plan, make_plan
from hepeff.mem.amplitudes.recursion import Amplitude, Builder
from hepeff.mem.amplitudes.size import MAX_TERMS, refuse_size, spin_states
from hepeff.mem.amplitudes.subprocesses import Flavours, Tree, list_subprocesses, with_diagrams
from hepeff.mem.amplitudes.syntax import parse
from hepeff.mem.amplitudes.theory import Theory
from hepeff.mem.amplitudes.vocabulary import Vocabulary


@dataclass(frozen=True)
class Channel:
    """The subprocesses that share one |M|², as a function of the ordered momenta.

    Attributes
    ----------
    flavours
        Pairs of PDG codes (initial, final).
    alpha_s_power
        |M|² is proportional to this power of αs. None if the string allows several orders.
    """

    flavours: tuple[tuple[Flavours, Flavours], ...]
    alpha_s_power: int | None


class Channels:
    """The amplitudes of a string in a theory, with the average over the beams' spins and colours.

    Attributes
    ----------
    channels
        One for each distinct |M|².
    trees
        The diagrams of all subprocesses that do not vanish.
    """

    def __init__(self, string: str, theory: Theory) -> None:
        self.core = parse(string, Vocabulary.of(theory.model, theory.partons))
        self._theory, self._terms = theory, 0
        self._slots = [*self.core.initial, *self.core.leaves()]
        self._plans: dict[tuple[int, ...], Plan] = {}
        builder = Builder(Graph(self._spend), theory, len(self._slots))
        build = functools.cache(builder.amplitude)
        self.trees: set[Tree] = set()
        found: dict[object, tuple[Amplitude, list[tuple[Flavours, Flavours]]]] = {}
        allowed = functools.partial(with_diagrams, theory=theory, spend=self._spend)
        for initial, final, tree, symmetry, _ in list_subprocesses(self.core, allowed):
            if summed := build(tree):
                self.trees.add(tree)
                beams = zip(
                    self.core.initial, map(theory.species.__getitem__, initial), strict=True
                )
                states = math.prod(
                    (len(beam.helicities) or spin_states(each)) * abs(each.colour)
                    for beam, each in beams
                )
                averaged = summed._replace(gram=summed.gram / (states * symmetry))
                largest = abs(averaged.gram).max()
                shape = ((averaged.gram / largest).round(11) + 0.0).tobytes()
                key = averaged.currents, averaged.powers[0], f"{largest:.11e}", shape
                found.setdefault(key, (averaged, []))[1].append((initial, final))
        if not found:
            self.core.place.refuse("the amplitude vanishes for every helicity, colour or order")
        self._can_run, self._velocities = builder.can_run, builder.velocities
        self._amplitudes = [amplitude for amplitude, _ in found.values()]
        self.channels = tuple(
            Channel(tuple(flavours), amplitude.powers[0] if len(amplitude.powers) == 1 else None)
            for amplitude, flavours in found.values()
        )

    def bind(
        self,
        channels: tuple[int, ...],
        numbers: Mapping[str, float],
        single: bool,
    ) -> Callable[[Floats, Floats], Floats]:
        """A function of the momenta and of each point's relative αs, which is empty if fixed."""

        def mass(pdg: int) -> float:
            """With its sign, for a Majorana mass can be negative."""
            name = self._theory.species[pdg].mass
            return numbers[f"{name}^1"] if name else 0.0

        masses = [mass(slot.pdgs[0]) for slot in self._slots]
        masses += [math.copysign(1.0, mass(pdg)) for pdg in self._velocities.values()]
        if channels not in self._plans:
            self._plans[channels] = make_plan([self._amplitudes[i] for i in channels], len(masses))
        run = self._plans[channels].bind(numbers, np.array(masses), single)

        def evaluate(momenta: Floats, running: Floats) -> Floats:
            if len(running) and not self._can_run:
                self.core.place.refuse(
                    "a coupling of this process is not a power of αs, so the scale must be a number"
                )
            return run(_with_velocities(momenta, self._velocities), running)

        return evaluate

    def _spend(self, terms: int) -> None:
        self._terms += terms
        if self._terms > MAX_TERMS:
            refuse_size(self.core)


def _with_velocities(momenta: Floats, resonances: Collection[int]) -> Floats:
    """The momenta (legs, 4, n), followed by p / √p² of each resonance, given as a mask of legs."""
    if not resonances:
        return momenta
    velocities = []
    for mask in resonances:
        legs = (each for leg, each in enumerate(momenta) if mask >> leg & 1)
        e, x, y, z = p = functools.reduce(np.add, legs)
        with np.errstate(all="ignore"):
            velocities.append(p / np.sqrt(e * e - x * x - y * y - z * z))
    return np.concatenate([momenta, velocities])


cached_channels = functools.lru_cache(maxsize=32)(Channels)
