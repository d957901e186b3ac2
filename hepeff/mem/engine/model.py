"""What is worked out once for a process and its settings: mappings, surrogate and densities."""

import itertools
import math
from functools import cache, partial

import numpy as np

from hepeff._arrays import Ints
from hepeff.mem.engine.surrogate import surrogate
from hepeff.mem.particles import Role, seen_as
from hepeff.mem.pdf import PDF
from hepeff.mem.phasespace.annihilation import Annihilation
from hepeff.mem.phasespace.hidden import NARROW_WIDTH
from hepeff.mem.phasespace.mapping import Mapping
from hepeff.mem.phasespace.partition import Partition
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity
from hepeff.mem.settings import Settings
from hepeff.mem.transfer.detector import Kind

# Few points on the neutrinos' circles would fit a missing momentum that is sharper, in GeV.
_LEAST_RESOLUTION = 10.0
# The precision below which an integral has many exact points, and the rounding allowed in those.
_LONG_INTEGRAL, _TOLERANCE = 0.05, 1e-4
# Dileptonic ttH has so many energies and components to integrate over. With more, as ttH with
# several leptons and four tops have, an event takes about this multiple of the points.
_USUAL_UNKNOWNS, MANY_UNKNOWNS_STAMINA = 10, 10.0


class Model:
    """All that one process needs under some settings, whatever the event."""

    def __init__(self, process: Process, settings: Settings, pdf: PDF) -> None:
        self.process, self.settings = process, settings
        self.balanced = balanced = settings.recoil == "none"
        resolutions = {
            Role.LEPTON: settings.lepton_resolution or 0.0,
            Role.PHOTON: settings.photon_resolution or 0.0,
        }
        self.topology = topology = Topology(process, resolutions)
        self.kinds = _kinds(process)
        self.partition = Partition(topology)
        beams, spread = settings.collider, settings.lepton_beam_spread
        self.surrogate = surrogate(process, topology, pdf, beams, spread, settings.scale)
        finals = (final for channel in process.channels for _, final in channel.flavours)
        self.flavours = tuple(sorted(set().union(*map(self._measured_flavours, finals))))
        # The time of an exact point over that of a cheap one, which grows with the particles of the
        # production: about 3 for tt, 4 for ttH and 6 for ttbb. No result may depend on a clock.
        produced = [x.mother for x in topology.legs] + [x.mother for x in topology.resonances]
        self.exact_cost = 1 + 1.7 ** (produced.count(-1) - 1)
        unknowns = len(topology.scaled) + 3 * len(topology.invisible)
        self.stamina = MANY_UNKNOWNS_STAMINA if unknowns > _USUAL_UNKNOWNS else 1.0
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
            *(balanced, beams, topology.smeared, topology.channel_of),
        )
        self.physics = process, settings.pdf, settings.scale, spread

        is_wide = settings.recoil_resolution >= _LEAST_RESOLUTION
        annihilation = Annihilation(beams.sqrt_s, beams.rapidity, spread)
        mapping = partial(
            Mapping, balanced=balanced, annihilation=annihilation if all(beams.is_lepton) else None
        )

        @cache
        def sampled(lost: tuple[int, ...], channel: int = 0) -> Mapping:
            """The variables of the integral."""
            resolution = settings.recoil_resolution if is_wide else None
            tree = topology.channels[channel]
            return mapping(tree, lost=lost, resolution=resolution, conditional=True)

        @cache
        def smooth(lost: tuple[int, ...], channel: int, off_shell: bool) -> Mapping:
            """Those of the local climbs."""
            return mapping(topology.channels[channel], lost=lost, smooth=True, off_shell=off_shell)

        @cache
        def plain(lost: tuple[int, ...]) -> Mapping:
            """Those of the paper's search, which needs an objective that is continuous."""
            return mapping(topology, lost=lost)

        @cache
        def density(flavours: tuple[int, ...], is_sampled: bool = False) -> PartonicDensity:
            """The points of a precise integral repay compiling single-precision amplitudes."""
            is_long = is_sampled and (settings.target_precision or 1.0) < _LONG_INTEGRAL

            def fits(final: tuple[int, ...]) -> bool:
                return flavours in self._measured_flavours(final)

            return PartonicDensity(
                process,
                pdf,
                settings.collider,
                settings.scale,
                fits,
                signed=False,
                tolerance=_TOLERANCE * is_long,
            )

        self.mapping, self.smooth_mapping, self.plain_mapping = sampled, smooth, plain
        self.density = density
        # What is wrong with the process or the scale shows now, and not at some event.
        sampled(())
        density(self.flavours[0])

    def _measured_flavours(self, final: tuple[int, ...]) -> set[tuple[int, ...]]:
        return set(itertools.product(*(seen_as(final[leg]) for leg in self.topology.exact)))


def _kinds(process: Process) -> Ints:
    """The `Kind` of each leg, by the partons that it can be. It means nothing for the others."""
    finals = [final for channel in process.channels for _, final in channel.flavours]
    return np.array([Kind.of({abs(pdg) for pdg in codes}) for codes in zip(*finals, strict=True)])
