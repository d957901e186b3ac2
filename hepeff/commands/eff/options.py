"""The descriptions of the commands `hepeff eff ...`."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands import shared
from hepeff.commands.description import Options
from hepeff.commands.values import (
    UNRECORDED,
    Assignments,
    Cut,
    Expression,
    Groups,
    Integers,
    Location,
    Names,
    NameSet,
    Numbers,
    Spelling,
    Texts,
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


def _generated(value: Any) -> float | dict[str, float]:
    """One number, or texts such as "year==2016:1e6", or a mapping from conditions to numbers."""
    if isinstance(value, Mapping):
        value = [f"{','.join(split(key))}:{count}" for key, count in value.items()]
    counts: dict[str, float] = {}
    for text in map(str, value if isinstance(value, list | tuple) else [value]):
        condition, _, count = (part.strip() for part in text.rpartition(":"))
        try:
            number = float(count)
        except ValueError:
            number = math.nan
        if not 0 < number < math.inf:
            msg = f"{text!r} is not a number above 0, or CONDITION:N as in year==2016:1e6"
            raise ValueError(msg)
        if counts.setdefault(condition, number) != number or ("" in counts and len(counts) > 1):
            msg = "give it once, or once for each category, as in year==2016:1e6"
            raise ValueError(msg)
    return counts.get("", counts)


class Samples(shared.Units, Dimensions):
    original: Sample = Sample.model_construct()
    """The events before reconstruction and selection."""
    flat: Annotated[Assignments, Spelling("VAR=LOW:HIGH")] = {}
    """Instead of --original: it is uniform in this range of each variable, as in phi=-pi:pi."""
    flat_phase_space: Annotated[Numbers, Spelling("M,M1,M2,...")] = ()
    """Instead of --original: it is flat in the phase space of a parent and daughters of these
    masses, in the model's unit. --original-branch defines variables by their decay.* names."""
    selected: Sample = Sample.model_construct()
    """The events after them."""
    passed: Expression = None
    """Instead of --selected: the cut that the selected events among --original pass. Makes the
    efficiency absolute."""
    generated: Annotated[
        float | dict[str, float] | None,
        BeforeValidator(_generated),
        Spelling("[CONDITION:]N", repeats=True),
    ] = None
    """The number of events that were generated to get --selected, before any cut and without
    weights; or that for some categories, as in year==2016:1e6. It makes a fit absolute, and lets
    closure test the scale of one."""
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
        kinds = sum(map(bool, (self.original.source, self.flat, self.flat_phase_space)))
        if kinds != 1:
            msg = "give --original, or else --flat or --flat-phase-space, but only one of them"
            raise ValueError("--original is missing: " * (kinds == 0) + msg)
        if not self.original.source and not self.selected.source:
            msg = "a flat original sample needs --selected"
            raise ValueError(msg)
        _check_needs_files(
            "original", self.original, but={"cut"} if self.flat else {"cut", "branch"}
        )
        _check_needs_files("selected", self.selected, but={"cut", "weight"})
        return self


def _check_needs_files(role: str, sample: Sample, but: set[str]) -> None:
    if not sample.source and (idle := sorted(sample.model_fields_set - but - {"source"})):
        msg = f"{', '.join(f'--{role}-{name}' for name in idle)} would need --{role}"
        raise ValueError(msg)


def _value_names(value: Any) -> dict[str, dict[float, str]]:
    """From texts such as "Polarity=-1:MagDown,1:MagUp"."""
    found = {}
    for variable, text in assignments(value).items():
        pairs = [item.split(":", 1) for item in split(text)]
        try:
            found[variable] = {float(number): name.strip() for number, name in pairs}
        except ValueError:
            msg = f"{text!r} is not of the form VALUE:NAME,..., as in -1:MagDown,1:MagUp"
            raise ValueError(msg) from None
        if len(found[variable]) < len(pairs):
            msg = f"{text!r} names a value twice"
            raise ValueError(msg)
    return found


class Axes(shared.OptionalReport):
    """How a report shows each variable. No verdict depends on these."""

    axis: Annotated[Assignments, Spelling("VAR=TEXT")] = {}
    """The label of a variable, with its unit."""
    bins: Annotated[Assignments, Spelling("VAR=N[:LOW:HIGH]")] = {}
    """The bins in which a variable is shown; VAR=0,1,2.5 gives their edges. The verdict does not
    depend on them."""
    log_x: NameSet = ()
    """Variables with a logarithmic axis, and with bins that are even on it."""
    log_y: Annotated[NameSet, UNRECORDED] = ()
    """Variables whose distributions have a logarithmic axis of events."""
    value_names: Annotated[
        dict[str, dict[float, str]],
        BeforeValidator(_value_names),
        Spelling("VAR=VALUE:NAME,...", repeats=True),
        UNRECORDED,
    ] = {}
    """The names of the values of a category, as in Polarity=-1:MagDown,1:MagUp."""


class Study(Samples, Axes, shared.Seeded, shared.Parallel, shared.DryRun, shared.Quiet):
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
    decay.m12, decay.q2 and decay.m_prime. With lists, such as Jet_pt, it is that of each object."""
    by: NameSet = ()
    """Categories: branches with a few values each, such as year,Polarity. Each has the mean that
    counting gives. One may be in --selected alone."""
    veto: Annotated[Texts, Spelling("EXPR")] = ()
    """True where the selection removes every event, in the model's unit. The efficiency is 0
    there."""
    symmetry: Annotated[Texts, Spelling("RULE")] = ()
    """A change of --vars that leaves the efficiency as it is: 'phi -> -phi', 's13 <-> s23', or
    several at once, 'x -> -x, y -> 1-y'."""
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
    """For legendre: the highest order in each variable. By default held-out events choose."""

    @model_validator(mode="after")
    def _has_inputs(self) -> Self:
        if not self.vars and not self.decay and not self.by:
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


class FewVariations(Options):
    variations_for: Annotated[Texts, Spelling("SUMMARY"), UNRECORDED] = ()
    """Like --variations, but only the few combinations that carry the error of this result: the
    summary.json of eff yield, average, ratio, integrals or legendre."""


class Apply(StoredModel, shared.InputArgument, FewVariations, Dimensions, shared.FriendTree):
    """Write the efficiency of every entry of SRC, as the friend tree `eff`.

    Its branches are eff, eff_err, weight (1/eff) and status (0 is good). They are lists if the
    model's variables are.
    """

    arguments = ("model", "source")
    decay: Names = ()
    """The prefixes of the model's daughters in SRC, if they differ from those of the fit."""
    variations: bool = False
    """Also write the arrays eff_var and weight_var: the model's correlated variations."""
    product: Expression = None
    """For lists: also write event_eff and so on, the product over the objects that pass this cut;
    1 takes all."""
    track: Annotated[NameSet, Spelling("NAME[=MODEL],...")] = ()
    """Tracks with branches of their own: for K, the model's P is read from K_P. Writes K_eff and so
    on, and their product as eff. A track may have another model than MODEL."""

    @model_validator(mode="after")
    def _one_product(self) -> Self:
        if self.product and self.track:
            msg = "give --product for lists or --track for separate branches, not both"
            raise ValueError(msg)
        if self.variations_for and self.track:
            msg = "--variations-for does not go with --track: give --variations"
            raise ValueError(msg)
        return self


class Export(StoredModel, shared.OutputFile, FewVariations, shared.Units, Dimensions):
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
    """An axis of a binned map; VAR=0,1,2.5 gives its edges, which may be infinite. A category
    gets a bin for each value with VAR=each."""
    original: Sample = Sample.model_construct()
    """The events over which a binned map is averaged."""
    variations: bool = False
    """For root: also write maps eff_var_0, eff_var_1, ..., which carry the error of each bin."""

    @model_validator(mode="after")
    def _nothing_is_idle(self) -> Self:
        _check_needs_files("original", self.original, but=set())
        if (self.units or self.dimension) and not self.original.source:
            msg = "--units and --dimension describe --original; an export is in the model's unit"
            raise ValueError(msg)
        if self.format == "cpp" and (self.bins or self.original.source):
            msg = "the C++ header is not binned: leave out --bins and --original"
            raise ValueError(msg)
        if self.format != "root" and (self.variations or self.variations_for):
            msg = "varied maps belong to --format root; the C++ header holds all variations anyway"
            raise ValueError(msg)
        if self.format != "cpp" and "namespace" in self.model_fields_set:
            msg = "--namespace belongs to --format cpp"
            raise ValueError(msg)
        return self
