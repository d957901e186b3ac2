"""The descriptions of the commands that belong to neither job."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from hepeff.commands import shared
from hepeff.commands.values import Entries, Spelling, Texts


class Demo(shared.Report, shared.Seeded, shared.Quiet):
    """Run both jobs on built-in input, and write ROOT files and report.html.

    It fits the efficiency of D0 -> K- pi+ pi+ pi- in five dimensions, and separates ttH from ttbb
    with the matrix-element method. The first run also compiles the numerical kernels.
    """

    output: shared.Output = Path("hepeff-demo")
    """The folder for the results."""
    jobs: shared.Jobs = 2
    """Cores to use. With two or more, both jobs run side by side. The result stays the same."""


class Generate(shared.OutputFolder, shared.Seeded, shared.Quiet):
    """Simulate a decay before and after an LHCb-like selection.

    d0 is D0 -> K- pi+ pi+ pi-, d0_tight the same with tighter cuts, and b0 is B0 -> K*0 mu+ mu-.
    Writes original.root and selected.root. Each has a TTree `events` with the phase-space
    variables and the daughters' four-momenta in the laboratory, in GeV.
    """

    arguments = ("case",)
    case: Literal["d0", "d0_tight", "b0"]
    """The decay and its selection."""
    events: Annotated[int, Field(ge=1, le=10_000_000), Spelling("N", short="n")] = 100_000
    """Events in each sample."""


class Merge(shared.OutputFile, shared.DryRun):
    """Join the outputs of runs with --entries into one friend tree.

    Gaps, overlaps and shards made with other options, inputs or versions are refused.
    """

    arguments = ("shards",)
    shards: Annotated[Texts, Spelling("SHARD")]
    """The outputs, in any order, or a glob or a file list."""
    entries: Entries = None
    """The input entries that the shards must cover. By default all."""
