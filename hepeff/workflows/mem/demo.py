"""The matrix-element half of `hepeff demo`."""

from importlib.resources import as_file, files
from pathlib import Path

from hepeff.jobs import JobOptions
from hepeff.mem.events.options import EventOptions
from hepeff.ntuple import Source
from hepeff.plot import Section
from hepeff.workflows.mem.report import Comparison, compare_files
from hepeff.workflows.mem.request import Physics
from hepeff.workflows.mem.run import run_files

_PROCESSES = ("tth", "ttbb")
DEMO_FILES = tuple(f"mem_{name}.root" for name in _PROCESSES)


def mem_demo(folder: Path, jobs: int = 1, seed: int = 0, *, quiet: bool = False) -> Section:
    """Weigh the built-in ttH and ttbb events into `DEMO_FILES`, replacing any, and compare them."""
    physics = Physics(_PROCESSES, settings={"seed": seed})
    for name, output in zip(_PROCESSES, DEMO_FILES, strict=True):
        job = JobOptions(folder / output, force=True, jobs=jobs, quiet=quiet)
        with as_file(files("hepeff.mem") / "data" / f"demo_{name}.lhe.gz") as path:
            run_files(Source(path), physics, job, events=EventOptions(smear=0.15))
    signal, background = (Source(folder / output) for output in DEMO_FILES)
    title = "Matrix-element method: ttH against ttbb"
    comparison = Comparison(seed=seed, legend=("ttH", "ttbb"))
    return compare_files(signal, background, comparison, title)[1]
