"""A process in which some resonances' masses are variables of each event.

An amplitude holds its masses in every propagator, so the surrogate takes its place here. As in
KLFitter (Kröninger, Erdmann and Nackenhorst), the likelihood is then that of the transfer
functions and the Breit-Wigners. It also has the angles of the top quarks' decays, and the parton
luminosity. The first resonance of a free kind has no pole, and the others have theirs at its mass.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from hepeff._arrays import Floats
from hepeff._lanes.core import LANES
from hepeff.mem.amplitudes.peaks import Peaks
from hepeff.mem.engine.model import MANY_UNKNOWNS_STAMINA, Model
from hepeff.mem.engine.surrogate import log_cheap_integrand
from hepeff.mem.pdf import PDF
from hepeff.mem.process import Evaluator, Process, Resonance
from hepeff.mem.settings import Settings

# The mappings draw a free mass from a peak of this relative width. It only guides the sampling.
_WIDE = 0.3
# The difference of two masses that are held equal has the sum of their widths, and at least this
# share of the mass. Jets measure far less well, and a sharper ridge would only take more points.
_LEAST_PLAY = 0.05


def kind_of(resonance: Resonance) -> str:
    """Its name without the charge."""
    return resonance.name.rstrip("+-~")


class Loosened(Process):
    """A process whose resonances of these `kinds` are wide, and make no hidden peaks."""

    def __init__(self, process: Process, kinds: Collection[str]) -> None:
        vars(self).update(vars(process))
        self._original = process
        self.free = [each for each in process.resonances if kind_of(each) in kinds]
        self.resonances = tuple(
            replace(each, width=_WIDE * each.mass) if each in self.free else each
            for each in process.resonances
        )

    def peaks(self) -> set[Peaks]:
        def is_apart(legs: tuple[int, ...], pdg: int) -> bool:
            return not any(abs(r.pdg) == pdg or set(r.legs) <= set(legs) for r in self.free)

        return {frozenset(x for x in each if is_apart(*x)) for each in self._original.peaks()}

    def pole(self, pdg: int) -> tuple[float, float]:
        return self._original.pole(pdg)

    def evaluator(
        self, channels: Sequence[int] | None = None, *, single_precision: bool = False
    ) -> Evaluator:
        return self._original.evaluator(channels, single_precision=single_precision)


class FreeModel(Model):
    """That of a `Loosened` process.

    But for the parton luminosity, a free mass has no preferred value: its square is flat.
    """

    def __init__(self, process: Process, settings: Settings, pdf: PDF) -> None:
        assert isinstance(process, Loosened)
        super().__init__(process, settings, pdf)
        self.stamina = MANY_UNKNOWNS_STAMINA
        poles, first = self.surrogate.poles, dict[str, int]()
        places = {each.legs: n for n, each in enumerate(self.topology.resonances)}
        for each in process.free:
            pole = poles[places[each.legs]]
            # The surrogate's decay of a top quark grows as m⁴.
            tops = self.surrogate.tops[["b", "down", "up"]].tolist()
            pole["falling"] = 2 * any({*legs} == {*each.legs} for legs in tops)
            if kind_of(each) in first:
                pole["twin"] = first[kind_of(each)]
                pole["mass_width"] = each.mass * max(2 * each.width, _LEAST_PLAY * each.mass)
            else:
                first[kind_of(each)] = places[each.legs]
                pole["mass_width"] = np.inf
        self.density = lambda *_, **__: self._likeness  # type: ignore[assignment]

    def _likeness(self, momenta: Floats) -> Floats:
        """The surrogate, at partons (particles, 4, points) that fill whole packs."""
        p = momenta[2:].reshape(len(momenta) - 2, 4, -1, LANES).transpose(2, 0, 1, 3).copy()
        log_response = np.zeros((len(p), LANES))
        log_cheap = log_cheap_integrand(p, np.ones_like(log_response), log_response, self.surrogate)
        return np.where(log_cheap > -np.inf, np.exp(log_cheap - log_response), 0.0).ravel()
