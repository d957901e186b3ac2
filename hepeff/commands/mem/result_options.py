"""The descriptions of the commands `hepeff mem ...` that turn stored weights into a result."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands import shared
from hepeff.commands.mem.groups import Finite
from hepeff.commands.values import (
    UNRECORDED,
    Assignments,
    Expression,
    Numbers,
    Spelling,
    assignments,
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
