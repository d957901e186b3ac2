"""The commands `hepeff eff ...` as functions: files in, files out."""

from hepeff.workflows.eff.apply import apply_to_files
from hepeff.workflows.eff.export import ExportRequest, export_to_file
from hepeff.workflows.eff.fit import closure_of_files, fit_files
from hepeff.workflows.eff.requests import Checks, FitRequest, RunOptions, SampleFiles, SamplePair
from hepeff.workflows.eff.study import Study

__all__ = [
    "Checks",
    "ExportRequest",
    "FitRequest",
    "RunOptions",
    "SampleFiles",
    "SamplePair",
    "Study",
    "apply_to_files",
    "closure_of_files",
    "export_to_file",
    "fit_files",
]
