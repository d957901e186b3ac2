"""The descriptions of the commands `hepeff reweight ...`."""

from hepeff.commands import shared
from hepeff.commands.eff.options import Axes, Dimensions, StoredModel
from hepeff.commands.values import Cut, Expression, Names, NameSet


class Sample(shared.Input):
    """One sample. Its cut and weight see its branches in its own unit."""

    cut: Cut = None
    """A cut on the input."""
    weight: Expression = None
    """The weight of each event of the input, which may be negative."""


class Fit(shared.Units, Dimensions, Axes, shared.Seeded, shared.Parallel, shared.Quiet):
    """Fit the weights that give a simulation the data's distribution, and test them.

    Writes model.json, summary.json and report.html.
    """

    simulation: Sample
    """The simulated events, after the same selection as the data."""
    data: Sample
    """The data. Give their sWeights with --data-weight."""
    vars: NameSet
    """The branches or expressions to reweight in."""
    spectators: NameSet = ()
    """Variables that are compared before and after, but not reweighted in."""
    event_id: Names = ()
    """Rows that agree in these branches are one event, and are never split between training and
    test."""


class Apply(StoredModel, shared.InputArgument, Dimensions, shared.FriendTree):
    """Write the weight of every simulated entry of SRC, as the friend tree `reweight`.

    Its branches are rw_weight, rw_err and rw_status (0 is good). The weight has mean 1 over the
    fit's simulation, and leaves out the event's own weight.
    """

    arguments = ("model", "source")
    variations: bool = False
    """Also write the array rw_var: the weight under each correlated variation."""
