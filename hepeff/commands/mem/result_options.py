"""The descriptions of the commands `hepeff mem ...` that turn stored weights into a result."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands import shared
from hepeff.commands.description import Options
from hepeff.commands.mem.groups import Finite
from hepeff.commands.values import (
    UNRECORDED,
    Assignments,
    Cut,
    Expression,
    Location,
    Names,
    NameSet,
    Numbers,
    Spelling,
    Texts,
    assignments,
    numbers,
)


def _ranges(value: Any) -> dict[str, list[str]]:
    found = {key: text.replace(",", ":").split(":") for key, text in assignments(value).items()}
    for key in (key for key, ends in found.items() if len(ends) != 2):
        msg = f"write the range of {key} as LOW:HIGH, such as -2:2"
        raise ValueError(msg)
    return found


class Simulation(shared.Input):
    weight: Expression = None
    """The event weight of the input."""


class Likelihood(shared.InputArgument, shared.Report, shared.Quiet):
    """Measure parameters from the output of `mem run --grid` or `mem run --couplings`.

    Writes report.html and summary.json.
    """

    hypothesis: Annotated[str | None, Spelling("NAME[=PROCESS]")] = None
    """Whose weights to take; by default the first. A plug-in runs only if you give its whole
    definition here, as you did for `mem run`."""
    ranges: Annotated[
        dict[str, tuple[Finite, Finite]],
        BeforeValidator(_ranges),
        Field(alias="range"),
        Spelling("KEY=LOW:HIGH", repeats=True),
    ] = {}
    """A coupling to fit, or a new parameter for --set, as ctGRe=-3:3. Other couplings stay as they
    were in the run. Without it, the parameters of the grid are fitted."""
    set: Annotated[Assignments, Spelling("KEY=EXPR")] = {}
    """A coupling as a number, or in terms of the fitted parameters, as 'kappa_t=cos(alpha)'."""
    background: Annotated[str | None, Spelling("NAME[=PROCESS]")] = None
    """Another hypothesis of the run, which describes a share of the events."""
    background_share: Annotated[float | None, Field(ge=0, lt=1), Spelling("X")] = None
    """Fix that share. By default it is fitted."""
    weight: Expression = None
    """The event weight; get it there with `mem run --keep`."""
    cross_sections: Numbers = ()
    """Visible cross sections of your own, in pb: one for each point of the grid or each term of the
    polynomial, in the order of the branches. By default they are computed with the run's cuts and
    transfer function."""
    background_cross_sections: Numbers = ()
    """Likewise for the background; one number if it has no grid or polynomial."""
    simulation: Simulation = Simulation()
    """For couplings: normalise instead by this output of the same run on events that were simulated
    with the hypothesis's own couplings. It follows any selection."""
    separation: Annotated[float, Field(ge=0), Spelling("DR")] = 0.4
    """The delta R that the jet algorithm or the generator has left around each jet."""
    axis: Annotated[Assignments, Spelling("KEY=TEXT"), UNRECORDED] = {}
    """The label of a parameter, with its unit."""

    @model_validator(mode="after")
    def _nothing_is_idle(self) -> Self:
        simulated, own = bool(self.simulation.source), bool(self.cross_sections)
        problems = {
            "--background-share needs --background": self.background_share is not None
            and not self.background,
            "--set and --simulation need a --range": (self.set or simulated) and not self.ranges,
            "the options --simulation-... need --simulation": self.simulation.model_fields_set
            and not simulated,
            "--simulation goes with neither --cross-sections nor --background": simulated
            and (own or self.background),
            "--background-cross-sections goes with --background and --cross-sections: give all "
            "three": bool(self.background_cross_sections) != (own and bool(self.background)),
        }
        if problem := next((text for text, is_wrong in problems.items() if is_wrong), None):
            raise ValueError(problem)
        return self


def _by_name(metavar: str) -> tuple[Any, ...]:
    return BeforeValidator(assignments), Spelling(metavar, repeats=True)


def _bins(value: Any) -> Any:
    found = numbers(value)
    return found[0] if len(found) == 1 else found


Amount = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Bins = Annotated[int | tuple[float, ...], BeforeValidator(_bins), Spelling("N|EDGES")]
Files = Annotated[Assignments, Spelling("NAME=SRC"), UNRECORDED]


class Samples(Options):
    """Outputs of `mem run` for several processes, and the weights of their events."""

    signal: Files
    """A sample of signal under a name of your choice: outputs of `mem run`, with commas between
    several."""
    background: Files
    """Likewise, a sample of background."""
    friend: Files = {}
    """Friend trees of the sample of that name, such as its input or the output of `mem score`, with
    commas between several. For one in many files, give a glob or a .txt list."""
    cross_section: Annotated[dict[str, Amount], *_by_name("NAME=FB")] = {}
    """The cross section of a sample in fb, with its branching ratios and the efficiency of the
    generator's filter."""
    generator_weight: Annotated[str, Field(min_length=1), Spelling("EXPR")] = "genWeight"
    """The weight whose sum over all rows stands for the cross section; get it there with `mem run
    --keep`. Give 1 for unweighted events."""
    sum_of_weights: Annotated[dict[str, Amount], *_by_name("NAME=X")] = {}
    """That sum before any skim, for a sample whose ntuple lacks some of the generated events."""
    weight: Expression = None
    """A further factor on each simulated event, such as scale factors. It is not in that sum."""
    sample_weight: Annotated[Assignments, Spelling("NAME=EXPR")] = {}
    """Likewise for one sample. A condition splits a sample, as 'ttbb=genTtbarId%100>50'."""
    cut: Cut = None
    """Only the events that pass."""


class Train(Samples, shared.Seeded, shared.Report):
    """Fit a discriminant for several backgrounds, and train a cross-validated classifier.

    Writes classifier.json for `mem score`, report.html and summary.json. Cross sections are needed
    only to set several samples of signal, or of background, in proportion.
    """

    hypotheses: Annotated[Names, Spelling("SIGNAL,BACKGROUND,...")] = ()
    """Whose weights to take. By default all of the run, of which the first is the signal."""
    factor: Annotated[dict[str, Amount], *_by_name("HYPOTHESIS=X")] = {}
    """Fix a background's factor k in the discriminant P_s / (P_s + sum of k P_b)."""
    feature: Annotated[Texts, Spelling("EXPR")] = ()
    """A further input of the trees, beside the weights, the best fits and the branches of `mem run
    --event-variables`."""
    event_id: Expression = None
    """The number that decides an event's fold. By default the event number, or else its entry in
    the file that was weighed."""
    trees: bool = True
    """Also train XGBoost."""


class Score(shared.InputArgument, shared.FriendTree):
    """Apply a classifier of `mem train` to an output of `mem run`.

    Writes the TTree `classifier`, row for row with the input, with discriminant and score, and with
    NAME_discriminant and NAME_score for each variation.
    """

    arguments = ("model", "source")
    model: Location
    """The classifier.json."""


class Templates(Samples, shared.Report):
    """Fill templates with their variations, and draw the data against the stacked simulation.

    Writes templates.root, workspace.json for pyhf, report.html and summary.json.
    """

    variable: Annotated[str, Field(min_length=1), Spelling("EXPR")]
    """What is binned, such as score, discriminant or llr."""
    luminosity: Annotated[Amount, Spelling("1/FB")]
    """The integrated luminosity."""
    data: Annotated[Texts, Spelling("SRC"), UNRECORDED] = ()
    """The output of `mem run` for the data, whose friends go by the name data. Without it, the
    workspace holds the expectation."""
    bins: Bins = 10
    """The edges, as 0:1:0.1 or 0,0.5,0.8,1; or the most bins, which are then chosen such that each
    has ten simulated background events."""
    region: Annotated[Assignments, Spelling("NAME=EXPR")] = {}
    """A channel of the fit and its cut, as 'sr=event_btags>=4'."""
    variation: NameSet = ()
    """The variations of the run to take; none for none. By default those that change the events:
    their jets or their missing momentum."""
    weight_variation: Annotated[Assignments, Spelling("[SAMPLE.]NAME=EXPR")] = {}
    """A variation that is a factor on the weights, as 'puUp=puWeightUp/puWeight'."""
    uncertainty: Annotated[dict[str, Amount], *_by_name("NAME=X")] = {}
    """The relative uncertainty of a sample's normalisation, or of the luminosity, as ttbb=0.5 or
    luminosity=0.016."""
    free: NameSet = ()
    """Background samples whose normalisation is left to the fit."""
    axis: Annotated[str, UNRECORDED] = ""
    """The label of the variable, with its unit."""
    legend: Annotated[Assignments, Spelling("NAME=TEXT"), UNRECORDED] = {}
    """What the plots call a sample, a region or a nuisance parameter."""
    log: Annotated[bool, UNRECORDED] = False
    """Draw the numbers of events on a logarithmic axis."""
