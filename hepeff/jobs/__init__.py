"""Run a task over entry ranges, here or on a cluster, into one friend tree."""

from hepeff.jobs.merge import merge_shards
from hepeff.jobs.progress import progress_bar
from hepeff.jobs.run import JobOptions, JobResult, run_job

__all__ = ["JobOptions", "JobResult", "merge_shards", "progress_bar", "run_job"]
