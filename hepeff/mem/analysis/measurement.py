"""From weights on a grid to a measured parameter, refusing whatever would bias it."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hepeff._arrays import Floats
from hepeff.errors import InputError
from hepeff.mem.analysis.likelihood import Likelihood, likelihood_scan
from hepeff.mem.cross_section import Cuts
from hepeff.mem.cross_section.counting import CountedCuts
from hepeff.mem.events.objects import Selection
from hepeff.mem.grid import Grid, hypothesis_cross_sections
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.phasespace.topology import Topology
from hepeff.mem.settings import Settings
from hepeff.mem.transfer.base import Transfer
from hepeff.mem.transfer.loading import load_transfer


class Measurement(NamedTuple):
    """The likelihood, and the visible cross section in pb by which it divides at each value."""

    likelihood: Likelihood
    cross_sections: Floats


@dataclasses.dataclass(frozen=True)
class Acceptance:
    """What the weighed events have passed, which their cross section must pass too.

    Attributes
    ----------
    selection
        The cuts of `select_objects`.
    min_jets
        The least number of selected jets that was asked of an event.
    separation
        The ΔR that the jet algorithm or the generator has left around each jet.
    min_btags, reconstructed
        For reconstructed events and a fitted detector model, the cross section allows for lost and
        extra jets, and counts the tags too. `min_jets` and `min_btags` must include any skim.
    """

    selection: Selection
    min_jets: int = 0
    separation: float = 0.4
    min_btags: int = 0
    reconstructed: bool = False

    def cuts_for(self, hypothesis: Hypothesis, transfer: Transfer) -> Cuts:
        """Refuses an acceptance that a cross section of this hypothesis cannot follow."""
        cuts, topologies = self.selection, [Topology(each) for each in hypothesis.processes]
        jets = max(len(topology.jets) for topology in topologies)
        if any(topology.taus for topology in topologies):
            problem = "cannot follow the decays of taus: compute it elsewhere"
        elif (jets and not cuts.jet_pt_min) or (topologies[0].exact and not cuts.lepton_pt_min):
            problem = (
                "must have the events' cuts, and the generator's are unknown: weigh again with "
                "--jet-pt-min, --jet-eta-max, --lepton-pt-min and --lepton-eta-max well inside them"
            )
        elif self.min_jets < jets:
            problem = f"counts events without a lost jet: weigh again with --min-jets {jets}"
        else:
            visible = Cuts(**vars(cuts), jet_separation=self.separation)
            visible = dataclasses.replace(visible, overlap=max(cuts.overlap, self.separation))
            if self.reconstructed and transfer.effects.losses is not None:
                return CountedCuts(
                    **vars(visible), min_jets=self.min_jets, min_btags=self.min_btags
                )
            return visible
        msg = f"the visible cross section {problem}, or give your own with --cross-sections"
        raise InputError(msg)


def measure(
    logp: ArrayLike,
    grid: Grid,
    settings: Settings,
    *,
    hypothesis: Hypothesis | None = None,
    acceptance: Acceptance | None = None,
    cross_sections: ArrayLike | None = None,
    weights: ArrayLike = 1.0,
) -> Measurement:
    """Maximise L = Π P(event | value) / σ_visible(value) over a grid.

    Parameters
    ----------
    logp
        ``H_grid_logp`` of `weigh_grid`, with shape (events, values).
    settings
        Those with which the events were weighed. They must name a normalised transfer function.
    hypothesis, acceptance
        From these the visible cross sections are computed, with the events' own smearing.
    cross_sections
        Instead of them: your own, one for each value of the grid.
    weights
        Of the events.
    """
    transfer = normalised_transfer(settings)
    if cross_sections is not None and acceptance is None:
        sigma, errors = np.asarray(cross_sections, dtype=np.float64), np.zeros(len(grid.values))
        if sigma.shape != (len(grid.values),):
            msg = (
                f"the grid has {len(grid.values)} values, but {sigma.size} cross sections are given"
            )
            raise InputError(msg)
    elif hypothesis and acceptance and cross_sections is None:
        cuts, collisions = acceptance.cuts_for(hypothesis, transfer), collisions_of(settings)
        scan = hypothesis_cross_sections(hypothesis, grid, cuts, transfer=transfer, **collisions)
        sigma, errors = scan.cross_sections, scan.shape_errors
    else:
        msg = "give either the hypothesis and the acceptance, or cross sections of your own"
        raise InputError(msg)
    table = np.asarray(logp, dtype=np.float64).T
    found = likelihood_scan(grid.values, table, sigma, cross_section_errors=errors, weights=weights)
    return Measurement(found, sigma)


def collisions_of(settings: Settings) -> dict[str, Any]:
    """The options of a cross section that must be those of the weights."""
    names = "scale", "pdf", "sqrt_s", "beams", "beam_energies", "seed"
    return {name: getattr(settings, name) for name in names}


def normalised_transfer(settings: Settings) -> Transfer:
    """That of the settings, if a likelihood can use it."""
    if settings.transfer is None:
        msg = "the settings must name the transfer function with which the events were weighed"
        raise InputError(msg)
    transfer = load_transfer(settings.transfer)
    if not transfer.is_normalised:
        msg = (
            f"the events were weighed with {transfer.name}, which is not normalised in the "
            "measured energy and would bias the result; weigh again with "
            f"--transfer normalised-{transfer.name}"
        )
        raise InputError(msg)
    return transfer
