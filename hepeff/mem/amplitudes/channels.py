"""All subprocesses of a process string, grouped by their |M|², with their plans. Cached."""

import functools
import math
from dataclasses import dataclass

from hepeff.mem.amplitudes import colour, model
from hepeff.mem.amplitudes.currents import Amplitude, Builder
from hepeff.mem.amplitudes.plan import Plan, make_plan
from hepeff.mem.amplitudes.size import MAX_TERMS, refuse_size
from hepeff.mem.amplitudes.subprocesses import Flavours, Tree, list_subprocesses, with_diagrams
from hepeff.mem.amplitudes.syntax import parse
from hepeff.mem.amplitudes.waves import Graph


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
    """`zeros` names the parameters that vanish: they change the diagrams and the helicities."""

    def __init__(self, string: str, zeros: frozenset[str]) -> None:
        self.core = parse(string)
        self._terms = 0
        self._plans: dict[tuple[int, ...], Plan] = {}
        builder = Builder(Graph(self._spend), zeros)
        build = functools.cache(builder.amplitude)
        self.trees: set[Tree] = set()
        found: dict[object, tuple[Amplitude, list[tuple[Flavours, Flavours]]]] = {}
        allowed = functools.partial(with_diagrams, vertices=model.vertex_table(zeros))
        for initial, final, tree, symmetry, _ in list_subprocesses(self.core, allowed):
            if summed := build(tree):
                self.trees.add(tree)
                states = math.prod(model.spin_states(p) * colour.dimension(p) for p in initial)
                averaged = summed._replace(gram=summed.gram / (states * symmetry))
                largest = abs(averaged.gram).max()
                shape = ((averaged.gram / largest).round(11) + 0.0).tobytes()
                key = averaged.waves, f"{largest:.11e}", shape
                found.setdefault(key, (averaged, []))[1].append((initial, final))
        if not found:
            self.core.place.refuse("the amplitude vanishes for every helicity or colour")
        self._amplitudes = [amplitude for amplitude, _ in found.values()]
        self.channels = tuple(
            Channel(tuple(flavours), amplitude.powers[0] if len(amplitude.powers) == 1 else None)
            for amplitude, flavours in found.values()
        )

    def plan(self, channels: tuple[int, ...]) -> Plan:
        if channels not in self._plans:
            legs = 2 + len(list(self.core.leaves()))
            self._plans[channels] = make_plan([self._amplitudes[i] for i in channels], legs)
        return self._plans[channels]

    def _spend(self, terms: int) -> None:
        self._terms += terms
        if self._terms > MAX_TERMS:
            refuse_size(self.core)


cached_channels = functools.lru_cache(maxsize=32)(Channels)
