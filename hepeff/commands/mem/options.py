"""The descriptions of the commands `hepeff mem ...`."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from hepeff.commands import shared
from hepeff.commands.description import Options
from hepeff.commands.mem import groups
from hepeff.commands.mem.result_options import Bins
from hepeff.commands.values import (
    UNRECORDED,
    Assignments,
    Count,
    Cut,
    Entries,
    Expression,
    Names,
    NameSet,
    NotNegative,
    Numbers,
    Positive,
    Spelling,
    Texts,
)


class Physics(groups.Hypotheses, groups.Weighing, groups.Collisions, groups.Recoil, groups.Events):
    """What is needed to weigh events."""


class Run(Physics, groups.Method, groups.Scanned, shared.InputArgument, shared.FriendTree):
    """Weigh each event under each hypothesis.

    Writes the TTree `mem`, row for row with the input: LHE, NanoAOD, Delphes, or any tree with
    --layout.
    """

    arguments = ("source",)
    jet_variation: Annotated[Assignments, Spelling("NAME=EXPR")] = {}
    """Also with each jet scaled by this factor, as up=1.03 or 'up=1+Jet_unc'; writes NAME_llr and
    so on."""
    variation: Annotated[Assignments, Spelling("NAME.KEY=VALUE")] = {}
    """Also with another transfer, met_resolution, tag_efficiency, mistag_rate, scale, pdf or
    parameter, as high.scale=182.4; or with met_dx and met_dy, expressions in GeV, added to the
    missing momentum."""
    detailed_variations: bool = False
    """Write all branches for each variation, such as the assignment and the fitted momenta."""
    event_variables: bool = False
    """Also write summaries of the selected objects under each variation, such as event_ht, for
    `mem train` and for cuts."""
    couplings: Names = ()
    """Also write each weight as a polynomial in these couplings, and the optimal observables."""
    kinematic_fit: Annotated[int | None, Field(ge=1), Spelling("N")] = None
    """Also fit each event's N likeliest assignments, and write their probabilities, jets and
    momenta by role, as H_kin_t_lep_b_jet."""
    free_mass: Names = ()
    """The resonances whose mass the kinematic fit finds in each event, as t or h."""


class Report(groups.TwoSamples, groups.Yields, shared.Seeded, shared.Report):
    """Show how well the weights in two outputs of `mem run` separate signal from background.

    Writes report.html, summary.json and separation.root.
    """

    hypotheses: Annotated[Names, Spelling("SIGNAL,BACKGROUND")] = ()
    """Which to compare; up_tth,up_ttbb are those of a jet variation. By default the first two."""
    legend: Annotated[Names, Spelling("SIGNAL,BACKGROUND")] = ("Signal", "Background")
    """What the plots call the two samples."""
    cut: Cut = None
    """Only the events that pass."""
    weight: Expression = None
    """The event weight; get it there with `mem run --keep`."""
    trees: bool = True
    """Also train cross-validated XGBoost."""
    bins: Annotated[Bins | None, Spelling("N|EDGES")] = None
    """The number of bins of each discriminant, or the edges for llr, as -6:4:0.5."""
    log: Annotated[bool, UNRECORDED] = False
    """Draw the distributions on a logarithmic axis."""


class Scan(groups.TwoSamples, Physics, groups.Yields, shared.Report, shared.Parallel, shared.Quiet):
    """Compare the optimisers, the default and the integral in time and separation.

    This is Table 2 and Fig. 4 of arXiv:1908.05286. The hypotheses default to tth and ttbb. Writes
    report.html and summary.json.
    """

    optimizer: NameSet = ()
    """Which NLopt algorithms, beside maximise and integrate. By default all 22."""
    size: Annotated[int, Field(ge=1), Spelling("N", short="n")] = 100
    """Events of each sample."""


class Describe(groups.Hypotheses, groups.Collisions, groups.Recoil):
    """Print what is chosen for a hypothesis: subprocesses, permutations, variables.

    Without a hypothesis, list the built-in ones.
    """

    arguments = ("names",)
    names: Annotated[Texts, Spelling("HYPOTHESIS")] = ()
    """Hypotheses, as for --hypothesis."""


class FitTransfer(shared.InputArgument, groups.Objects, shared.Report):
    """Fit the detector model to simulated events and their partons (LHEPart).

    It holds the jets' response, b tags, lost and extra jets, and the missing momentum. Select the
    objects as you will for `mem run`. Writes transfer.json and report.html.
    """

    name: str = "fitted"
    """What outputs call this transfer function."""
    parton_index: Expression = None
    """Each jet's place among the partons, or -1. By default Jet_partonIdx if it is stored, else
    unambiguous matches within --max-distance."""
    max_distance: Annotated[float, Field(gt=0, allow_inf_nan=False), Spelling("DR")] = 0.3
    """The delta R within which a jet and a parton match."""
    eta_edges: Numbers = (1.3,)
    """Between bins of |eta|."""
    pt_min: Annotated[NotNegative, groups.GEV] = None
    """Fit the response to the jets above it. By default 10% above the softest."""
    cut: Cut = None
    """Only the events that pass."""
    entries: Entries = None
    """Only these entries, counted from 0 through all input files; STOP is left out."""


class VisibleCuts(groups.Acceptance):
    jet_separation: Annotated[NotNegative, Spelling("DR")] = 0.4
    """The least delta R of two jets."""
    lepton_separation: Annotated[NotNegative, Spelling("DR")] = 0
    """The least delta R of two leptons."""
    lepton_mass_min: Annotated[NotNegative, groups.GEV] = 0
    """The least mass of two leptons."""
    widths: Annotated[float, Field(gt=0), Spelling("N")] = 15
    """Resonances lie within this many widths."""
    rapidity: Annotated[bool, Spelling("BOOL")] = False
    """Cut on rapidity, as MadGraph does, and not on eta."""


class Integration(Options):
    transfer: Annotated[str | None, BeforeValidator(str), Spelling("SPEC")] = None
    """Cut on jets smeared by this transfer function."""
    precision: Positive = 0.003
    """The relative error."""
    max_points: Annotated[Count, Field(ge=1)] = 30_000_000
    """Stop after this many points, whatever the error."""


class CrossSection(
    groups.Hypotheses, groups.Collisions, groups.Scanned, Integration, VisibleCuts, shared.Quiet
):
    """Print the leading-order cross section after cuts, summed over the string's flavours."""

    as_json: Annotated[bool, Field(alias="json")] = False
    """Print JSON instead of a table."""
