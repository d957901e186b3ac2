"""What is worked out once for a process and its settings: mappings, surrogate and densities."""

import math
from functools import cache, partial

from hepeff.errors import InputError
from hepeff.mem.engine.surrogate import surrogate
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
        self.surrogate = surrogate(process, topology, pdf, settings.collider, settings.scale)
        finals = (final for channel in process.channels for _, final in channel.flavours)
        self.flavours = tuple(sorted(set(map(self._measured_flavours, finals))))
        # The time of an exact point over that of a cheap one, which grows with the particles of the
        # production: about 2.5 for tt, 6 for ttH and 16 for ttbb. No result may depend on a clock.
        produced = [x.mother for x in topology.legs] + [x.mother for x in topology.resonances]
        self.exact_cost = 2.5 ** (produced.count(-1) - 1)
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

        is_wide = settings.recoil_resolution >= _LEAST_RESOLUTION
        mapping = partial(Mapping, topology, balanced=balanced)

        @cache
        def sampled(lost: int | None) -> Mapping:
            """The variables of the integral."""
            resolution = settings.recoil_resolution if is_wide else None
            return mapping(lost=lost, resolution=resolution, conditional=True)

        @cache
        def smooth(lost: int | None, off_shell: bool) -> Mapping:
            """Those of the local climbs."""
            return mapping(lost=lost, smooth=True, off_shell=off_shell)

        @cache
        def plain(lost: int | None) -> Mapping:
            """Those of the paper's search, which needs an objective that is continuous."""
            return mapping(lost=lost)

        @cache
        def density(flavours: tuple[int, ...]) -> PartonicDensity:
            def fits(final: tuple[int, ...]) -> bool:
                return self._measured_flavours(final) == flavours

            return PartonicDensity(
                process, pdf, settings.collider, settings.scale, fits, signed=False
            )

        self.mapping, self.smooth_mapping, self.plain_mapping = sampled, smooth, plain
        self.density = density
        # What is wrong with the process or the scale shows now, and not at some event.
        sampled(None)
        density(self.flavours[0])

    def _measured_flavours(self, final: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(final[leg] for leg in self.topology.exact)
