"""The groups of options that several commands share."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from hepeff.commands.description import Options
from hepeff.commands.values import (
    UNRECORDED,
    Assignments,
    Entries,
    Location,
    NameSet,
    Spelling,
    Texts,
    split,
)

if TYPE_CHECKING:
    from hepeff.ntuple import Source

Unit = Literal["GeV", "MeV"]
Output = Annotated[Location, Spelling(short="o")]
Jobs = Annotated[int, Field(ge=1, le=1024), Spelling("N", short="j"), UNRECORDED]


class Input(Options):
    """Files of events, and how to read them. The provenance takes these from the open `Source`."""

    source: Annotated[Texts, Spelling("SRC"), UNRECORDED] = ()
    """The files of events."""
    friend: Annotated[Texts, Spelling("[NAME=]SRC"), UNRECORDED] = ()
    """A friend tree, row for row with the input. For one that was made from another copy of it,
    write same-rows:SRC."""
    branch: Annotated[Assignments, Spelling("NAME=EXPR"), UNRECORDED] = {}
    """Define or rename a branch of the input."""
    units: Annotated[Unit | None, UNRECORDED] = None
    """The unit of the energies and momenta in the input."""

    def open(self, units: str | None = None, **reading: Any) -> "Source":
        """`units` holds unless the input has its own; `reading` are further options of Source."""
        from hepeff.ntuple import Source

        reading |= {"friends": self.friend, "definitions": self.branch}
        return Source(self.source, units=self.units or units, **reading)


class InputArgument(Input):
    arguments: ClassVar[tuple[str, ...]] = ("source",)
    source: Annotated[Texts, Spelling("SRC"), UNRECORDED]
    """The files of events."""


class Units(Options):
    units: Annotated[Unit | None, UNRECORDED] = None
    """The unit of the energies and momenta in every input that does not declare its own."""


class Seeded(Options):
    seed: Annotated[int, Field(ge=0, lt=2**31), Spelling("N")] = 0
    """The seed of the random numbers."""


class Parallel(Options):
    jobs: Jobs = 1
    """Cores to use. The result does not depend on it."""


class Quiet(Options):
    quiet: Annotated[bool, Spelling(short="q"), UNRECORDED] = False
    """Show no progress bars and no notes."""


class DryRun(Options):
    dry_run: Annotated[bool, UNRECORDED] = False
    """Show what would be read and done, and write nothing."""


class OutputFile(Options):
    output: Output
    """The file to write."""
    force: Annotated[bool, UNRECORDED] = False
    """Replace existing output."""


class OutputFolder(OutputFile):
    output: Output
    """The folder for the results."""


class FriendTree(OutputFile, Parallel, DryRun, Quiet):
    """Of a command that writes one row for each entry. These are the fields of `JobOptions`."""

    prefix: Annotated[str, UNRECORDED] = ""
    """Put before the name of each computed branch, as in acc_weight."""
    keep: Annotated[NameSet, UNRECORDED] = ()
    """Input branches to copy to the output; * and ? are wildcards."""
    entries: Annotated[Entries, UNRECORDED] = None
    """Only these entries, counted from 0 through all input files; STOP is left out."""
    scheduler: Annotated[str | None, Spelling("ADDRESS"), UNRECORDED] = None
    """Run on the workers of this dask scheduler, such as tcp://host:8786."""


class Report(OutputFolder):
    """Of a command that writes report.html."""

    style: Annotated[Literal["plain", "LHCb", "CMS", "ATLAS"], UNRECORDED] = "plain"
    """The mplhep style of the plots."""
    label: Annotated[str, UNRECORDED] = ""
    """Text above each plot, such as 'LHCb simulation'."""
    tex: Annotated[bool, UNRECORDED] = False
    """In the texts that you give for plots, $...$ is a formula."""
    plots: Annotated[
        tuple[Literal["png", "pdf"], ...],
        BeforeValidator(split),
        Spelling(repeats=True),
        UNRECORDED,
    ] = ()
    """Also write each plot of the report to the folder plots/ in this format."""


class OptionalReport(Report):
    no_report: Annotated[bool, UNRECORDED] = False
    """Write no report.html, which saves seconds."""

    @model_validator(mode="after")
    def _plots_need_the_report(self) -> Self:
        if self.no_report and self.plots:
            msg = "the plots are those of the report: drop --no-report or --plots"
            raise ValueError(msg)
        return self
