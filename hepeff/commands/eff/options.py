"""The descriptions of the commands `hepeff eff ...`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands import shared
from hepeff.commands.description import Options
from hepeff.commands.values import (
    Assignments,
    Cut,
    Expression,
    Groups,
    Integers,
    Location,
    Names,
    NameSet,
    Positive,
    Spelling,
    assignments,
    split,
)

Method = Literal["auto", "mlp", "xgboost", "legendre", "paper"]


class Sample(shared.Input):
    """One sample. Its cut and weight see its branches in its own unit."""

    cut: Cut = None
    """A cut on the input."""
    weight: Expression = None
    """The weight of each event of the input, which may be negative."""
    decay: Names = ()
    """The daughters' prefixes in the input, if it names them otherwise."""


class Dimensions(Options):
    dimension: Annotated[
        dict[str, Annotated[float, Field(ge=-8, le=8)]],
        BeforeValidator(lambda v: assignments(split(v) if isinstance(v, str | tuple) else v)),
        Spelling("BRANCH=POWER,...", repeats=True),
    ] = {}
    """The power of the energy in a branch, as in pt=1,q2=2,eta=0. A sample in another unit than the
    model needs it for every branch but the daughters' momenta. The model remembers the fit's."""


class StoredModel(Options):
    model: Annotated[Location, Spelling("MODEL")]
    """The model.json of a fit."""


class Samples(shared.Units, Dimensions):
    original: Sample
    """The events before reconstruction and selection."""
    selected: Sample = Sample.model_construct()
    """The events after them."""
    passed: Expression = None
    """Instead of --selected: the cut that the selected events among --original pass. Makes the
    efficiency absolute."""
    generated: Annotated[Positive, Spelling("N")] = None
    """The events, or their sum of weights, that were generated to get --selected, within
    --original-cut. It makes a fit absolute, and lets closure test the scale of one."""
    event_id: Names = ()
    """Rows that agree in these branches are one event, and are never split between training and
    test. By default the run and event numbers, if there are any."""

    @property
    def by_role(self) -> dict[Literal["original", "selected"], Sample]:
        return {"original": self.original, "selected": self.selected}

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if self.selected.source and self.passed:
            msg = "give either --selected, or --passed if the selected events are among --original"
            raise ValueError(msg)
        _check_needs_files("selected", self.selected, but={"cut", "weight"})
        return self


def _check_needs_files(role: str, sample: Sample, but: set[str]) -> None:
    if not sample.source and (idle := sorted(sample.model_fields_set - but - {"source"})):
        msg = f"{', '.join(f'--{role}-{name}' for name in idle)} would need --{role}"
        raise ValueError(msg)


class Study(
    Samples, shared.OptionalReport, shared.Seeded, shared.Parallel, shared.DryRun, shared.Quiet
):
    """What `fit` and `closure` share: the samples, where closure is tested, and the folder."""

    spectators: NameSet = ()
    """Variables in which closure is tested, but which are not trained on."""
    slices: Annotated[Assignments, Spelling("VAR=EDGES")] = {}
    """Test closure between these edges, as in m12=0.6,1,1.6; q2=paper gives 19 bins from 0.1 to
    19 GeV^2. By default every variable is sliced."""
    region: Annotated[Assignments, Spelling("NAME=CUT")] = {}
    """Test closure in this region."""
    tolerance: Annotated[float, Field(ge=0, lt=1), Spelling("X")] = 0
    """A relative discrepancy, such as 0.005, that closure does not count against the model."""
    axis: Annotated[Assignments, Spelling("VAR=TEXT")] = {}
    """The label of a variable, with its unit."""

    @property
    def tested(self) -> list[str]:
        """The expressions that closure needs beside the model's variables."""
        return [*self.spectators, *self.slices, *self.region.values()]


class Fit(Study):
    """Fit an efficiency to an original and a selected sample, and test its closure.

    Writes model.json, summary.json, closure.root and report.html.
    """

    vars: NameSet = ()
    """What the efficiency depends on: branches, expressions, or variables of the daughters such as
    decay.m12, decay.q2 and decay.cos_theta_l."""
    decay: Names = ()
    """Also learn from the daughters' four-momenta, in any frame. Give their prefixes: K for
    K_PX/PY/PZ/PE, K_TRUEP_X/Y/Z/E, K_px/py/pz/E or K_pt/eta/phi/mass."""
    daughters: Names = ()
    """Like --decay, but only to compute the decay.* variables."""
    identical: Groups = ()
    """Daughters that are interchangeable."""
    method: Method = "auto"
    """How the efficiency is learnt."""
    cross_check: Annotated[tuple[Method, ...], BeforeValidator(split), Spelling(repeats=True)] = ()
    """Fit this method too, and show it in the same report."""
    hidden: Integers = None
    """For mlp and paper: the widths of the hidden layers. The paper's B0 has 14,6."""
    gaussianise: bool = False
    """For mlp and paper: map each variable to a normal one."""
    orders: Integers = None
    """For legendre: the highest order in each variable."""

    @model_validator(mode="after")
    def _has_inputs(self) -> Self:
        if not self.vars and not self.decay:
            msg = "say what the efficiency depends on, with --vars, --decay or both"
            raise ValueError(msg)
        if self.decay and self.daughters:
            msg = "give --decay or --daughters, not both: --decay also names the daughters"
            raise ValueError(msg)
        if self.method in self.cross_check:
            msg = f"the method is {self.method} already; a cross-check needs another"
            raise ValueError(msg)
        return self


class Closure(StoredModel, Study):
    """Test MODEL on other samples, or in other regions.

    Writes summary.json, closure.root and report.html. Names, cuts, weights and spectators that
    are not given are those of the fit; --spectators '' stands for none.
    """

    arguments = ("model",)


class Apply(StoredModel, shared.InputArgument, Dimensions, shared.FriendTree):
    """Write the efficiency of every entry of SRC, as the friend tree `eff`.

    Its branches are eff, eff_err, weight (1/eff) and status (0 is good).
    """

    arguments = ("model", "source")
    decay: Names = ()
    """The prefixes of the model's daughters in SRC, if they differ from those of the fit."""
    variations: bool = False
    """Also write the arrays eff_var and weight_var: the model's correlated variations."""


class Export(StoredModel, shared.OutputFile, shared.Units, Dimensions):
    """Write MODEL in a form that other programs read.

    The C++ header holds every model exactly. correctionlib holds networks and Legendre series
    exactly, and any model as a map with --bins.
    """

    arguments = ("model",)
    format: Literal["cpp", "correctionlib", "root"]
    """A C++ header; correctionlib JSON; or a binned map as TH1/2/3 and TEfficiency."""
    namespace: str = "hepeff"
    """The namespace of the C++ header."""
    bins: Annotated[Assignments, Spelling("VAR=N[:LOW:HIGH]")] = {}
    """An axis of a binned map; VAR=0,1,2.5 gives its edges."""
    original: Sample = Sample.model_construct()
    """The events over which a binned map is averaged."""

    @model_validator(mode="after")
    def _nothing_is_idle(self) -> Self:
        _check_needs_files("original", self.original, but=set())
        if (self.units or self.dimension) and not self.original.source:
            msg = "--units and --dimension describe --original; an export is in the model's unit"
            raise ValueError(msg)
        if self.format == "cpp" and (self.bins or self.original.source):
            msg = "the C++ header is not binned: leave out --bins and --original"
            raise ValueError(msg)
        if self.format != "cpp" and "namespace" in self.model_fields_set:
            msg = "--namespace belongs to --format cpp"
            raise ValueError(msg)
        return self
