"""The cross section as a sum of integrals over unit cubes, one for each set of resonances."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.beams import Beams
from hepeff.mem.cross_section.counting import CountedCuts, Counter
from hepeff.mem.cross_section.cuts import Cuts, kind_of, passes
from hepeff.mem.cross_section.generator import Node, dimensions, generate, nest
from hepeff.mem.process import Process
from hepeff.mem.scales import PartonicDensity
from hepeff.mem.transfer.base import Transfer

_PICOBARN = 0.3893793721e9  # in 1 / GeV²
# A parton below this fraction of the pT cut is taken never to be measured above it.
_SOFTEST = 0.25
_MAX_PARTS = 200
_COLLINEAR = 0  # in place of a particle: two legs that a gluon or photon may have split into

Peaks = tuple[tuple[tuple[int, ...], int], ...]


def reachable_peaks(process: Process, cuts: Cuts) -> list[Peaks]:
    """The sets of unnamed resonances that can come near their mass, and of collinear pairs."""

    def is_reachable(legs: tuple[int, ...], pdg: int) -> bool:
        mass, width = process.pole(pdg)
        named = [node for node in _named_nodes(process, cuts, False) if set(node.legs) <= set(legs)]
        lightest = sum(root.lightest for root in nest(named))
        return width > 0 and mass + 5 * width > lightest

    found = process.peaks()
    reachable = {peak for peak in frozenset().union(*found) if is_reachable(*peak)}
    parts = sorted({tuple(sorted(peaks & reachable)) for peaks in found})
    hard = [i for i, leg in enumerate(process.legs) if leg.mother < 0 and kind_of(leg)]
    for peaks, (a, b) in itertools.product(parts[:], itertools.combinations(hard, 2)):
        is_free = not any(a in legs or b in legs for legs, _ in peaks)
        if (
            is_free
            and kind_of(process.legs[a]) == kind_of(process.legs[b])
            and len(process.legs) > 2
        ):
            parts.append((*peaks, ((a, b), _COLLINEAR)))
    if len(parts) > _MAX_PARTS:
        msg = (
            f"{process.string!r} has {len(parts)} sets of resonances, and a cross section takes "
            f"{_MAX_PARTS}; name the resonances in decay chains"
        )
        raise InputError(msg)
    return parts


class Integrand:
    """Each part takes the share of the integrand that the heights of its own peaks claim."""

    def __init__(
        self,
        density: PartonicDensity,
        cuts: Cuts,
        transfer: Transfer | None,
        parts: Sequence[Peaks],
    ) -> None:
        process = density.process
        _refuse_divergence(process, cuts, density.beams)
        self._density, self._cuts, self._transfer = density, cuts, transfer
        self._counter = None
        if isinstance(cuts, CountedCuts) and transfer is not None:
            self._counter = Counter(cuts, process.legs, transfer)
        self._peaks = [[Node(legs, *process.pole(pdg)) for legs, pdg in part] for part in parts]
        named = _named_nodes(process, cuts, smeared=transfer is not None)
        self._trees = [nest(named + peaks) for peaks in self._peaks]
        self.dimensions = [dimensions(roots, density.beams) for roots in self._trees]

    def __call__(self, part: int, cube: Floats, rng: np.random.Generator) -> Floats:
        """In pb. `rng` smears the jets."""
        legs = self._density.process.legs
        with np.errstate(all="ignore"):
            momenta, weight = generate(self._trees[part], cube, self._density.beams)
            # Dropping points first would shift the random numbers between neighbours in a scan.
            keep = (weight > 0) & passes(self._cuts, legs, momenta[2:], self._transfer, rng)
        momenta = np.compress(keep, momenta, axis=2)
        values = np.zeros(len(weight))
        values[keep] = (
            _PICOBARN * weight[keep] * self._density(momenta) * self._share(part, momenta)
        )
        if self._counter is not None:
            values[keep] *= self._counter(momenta[2:])
        if not np.isfinite(values).all():
            msg = (
                f"|M|² of {self._density.process.string!r} is not finite somewhere within the cuts"
            )
            raise InputError(msg)
        return values

    def _share(self, part: int, momenta: Floats) -> Floats | float:
        if len(self._peaks) == 1:
            return 1.0
        heights = {}
        for peak in {peak for peaks in self._peaks for peak in peaks}:
            e, x, y, z = momenta[[2 + leg for leg in peak.legs]].sum(axis=0)
            s = e * e - x * x - y * y - z * z
            if peak.mass:  # the density with which the part samples s / m²
                width = peak.width / peak.mass
                heights[peak] = width / math.pi / ((s / peak.mass**2 - 1) ** 2 + width**2)
            else:  # about (1.4 / ΔR)⁴
                pts = [np.hypot(*momenta[2 + leg, 1:3]) for leg in peak.legs]
                heights[peak] = (2 * pts[0] * pts[1] / s) ** 2
        claims = [math.prod(heights[peak] for peak in peaks) for peaks in self._peaks]
        return claims[part] / sum(claims)


def _named_nodes(process: Process, cuts: Cuts, smeared: bool) -> list[Node]:
    nodes = []
    for index, leg in enumerate(process.legs):
        pt_min, eta_max = cuts.acceptance(leg)
        if smeared and kind_of(leg) == "jet":
            # Smearing changes the rapidity of a massive jet; its η, which is larger, stays.
            pt_min, eta_max = pt_min * _SOFTEST, eta_max + (cuts.rapidity and leg.mass > 0)
        nodes.append(Node((index,), leg.mass, pt_min=pt_min, rapidity_max=eta_max))
    for each in process.resonances:
        window = each.mass - cuts.widths * each.width, each.mass + cuts.widths * each.width
        nodes.append(Node(each.legs, each.mass, each.width, window))
    return nodes


def _refuse_divergence(process: Process, cuts: Cuts, beams: Beams) -> None:
    """The soft and collinear limits of massless partons and photons that come from no decay."""
    hard = [leg for leg in process.legs if leg.mother < 0 and not leg.mass]
    if all(beams.is_lepton) and len(process.legs) == 1:
        msg = f"{process.string!r} needs a decay: at one energy, a stable particle has no width"
        raise InputError(msg)
    for leg in hard:
        kind = kind_of(leg)
        is_scattered = bool({*leg.pdgs} & {*beams.pdgs})
        if (
            all(beams.is_lepton)
            and len(process.legs) == 2
            and kind != "photon"
            and not is_scattered
        ):
            continue  # A pair from an annihilation at a fixed energy is neither soft nor collinear.
        if kind and (kind != "lepton" or is_scattered) and not cuts.acceptance(leg)[0]:
            cure = f"{kind}_pt_min"
        elif (
            kind == "jet" and sum(kind_of(x) == kind for x in hard) > 1 and not cuts.jet_separation
        ):
            cure = "jet_separation"
        elif (
            kind == "lepton"
            and any(-leg.pdgs[0] in other.pdgs for other in hard)
            and not (cuts.lepton_separation or cuts.lepton_mass_min)
            and (len(process.legs) > 2 or not cuts.lepton_pt_min)
        ):
            cure = "lepton_mass_min or lepton_separation"
        else:
            continue
        msg = f"the cross section of {process.string!r} can be infinite unless {cure} is above zero"
        raise InputError(msg)
