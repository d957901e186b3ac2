"""Tasks for the tests, in a module that worker processes can import."""

import os
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hepeff.errors import InputError
from hepeff.jobs import JobOptions, run_job
from hepeff.ntuple import Provenance, Source

CHUNK = 20


@dataclass
class Task:
    """Logs each range as a file in `log`, and waits at entry `gate` until `log/open` exists."""

    log: Path
    scale: float = 1.0
    gate: int = -1
    fail_at: int = -1

    def __call__(self, chunk):
        if chunk.start <= self.fail_at < chunk.stop:
            raise InputError(str(self.fail_at))
        (self.log / f"{chunk.start}-{chunk.stop}-{os.getpid()}-{time.time_ns()}").touch()
        while chunk.start <= self.gate < chunk.stop and not (self.log / "open").exists():
            time.sleep(0.01)
        leading = chunk.column("Jet_pt[0]")
        return {
            "value": self.scale * np.log(leading),
            "pair": np.stack([leading, chunk.column("Entry$")], axis=1),
            "status": chunk.passes("nJet<4").astype(np.int32),
        }


def run(source, output, task, smallest_chunk=None, **options):
    return run_job(
        task,
        source if isinstance(source, Source) else Source(source),
        JobOptions(Path(output), quiet=True, **options),
        tree="result",
        provenance=Provenance("test", {"scale": task.scale}),
        chunk_size=CHUNK,
        smallest_chunk=smallest_chunk,
        expressions=["Jet_pt[0]", "nJet<4"],
    )


if __name__ == "__main__":
    source, output, log, gate, jobs = sys.argv[1:]
    run(source, output, Task(Path(log), gate=int(gate)), jobs=int(jobs))
