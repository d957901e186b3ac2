"""What is worked out once for a process and its settings: mappings, stand-in and densities."""

import math
from functools import cache

from hepeff.errors import InputError
from hepeff.mem.engine.standin import stand_in
from hepeff.mem.pdf import PDF
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity
from hepeff.mem.settings import Settings

# Few points on the neutrinos' circles would fit a missing momentum that is sharper, in GeV.
_LEAST_RESOLUTION = 10.0


class Model:
    """All that one process needs under some settings, whatever the event."""

    def __init__(self, process: Process, settings: Settings, pdf: PDF) -> None:
        self.process, self.settings = process, settings
        if any(settings.collider.is_lepton):
            msg = f"weights need two hadron beams, not {settings.collider}"
            raise InputError(msg)
        self.balanced = balanced = settings.recoil == "none"
        self.topology = topology = Topology(process)
        self.stand_in = stand_in(process, topology, pdf, settings.collider, settings.scale)
        finals = (final for channel in process.channels for _, final in channel.flavours)
        self.flavours = frozenset(map(self._measured_flavours, finals))
        # (2π)^(4-3n), 2/s from the beams' momentum fractions and the flux 1/2ŝ, but for ŝ itself.
        self.constant = (2 * math.pi) ** (4 - 3 * len(topology.legs)) / settings.sqrt_s**2
        self.constant /= topology.permutations
        # Models that agree in `space` integrate over the same momenta with the same measure. Those
        # that agree in `physics` have the same Σ f f |M|² there.
        poles = [
            (r.legs, r.width < NARROW_WIDTH and (r.mass, r.width)) for r in topology.resonances
        ]
        self.space = (
            *(process.string, self.flavours, topology.masses.tolist(), poles),
            *(balanced, settings.collider),
        )
        self.physics = process, settings.pdf, settings.scale

        # The paper's search needs variables in which the objective is continuous.
        is_wide = settings.recoil_resolution >= _LEAST_RESOLUTION and not settings.optimizer
        resolution = settings.recoil_resolution if is_wide else None

        @cache
        def mapping(lost: int | None, smooth: bool = False, off_shell: bool = False) -> Mapping:
            return Mapping(
                topology,
                balanced=balanced,
                lost=lost,
                smooth=smooth,
                off_shell=off_shell,
                resolution=resolution,
            )

        @cache
        def density(flavours: tuple[int, ...]) -> PartonicDensity:
            def fits(final: tuple[int, ...]) -> bool:
                return self._measured_flavours(final) == flavours

            return PartonicDensity(
                process, pdf, settings.collider, settings.scale, fits, signed=False
            )

        self.mapping, self.density = mapping, density
        # What is wrong with the process or the scale shows now, and not at some event.
        mapping(None)
        density(min(self.flavours))

    def _measured_flavours(self, final: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(final[leg] for leg in self.topology.exact)
