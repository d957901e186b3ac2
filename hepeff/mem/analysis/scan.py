"""Time and separation of each way to weigh events: Table 2 and Fig. 4 of arXiv:1908.05286."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import Yields
from hepeff.mem.analysis.separation import Discriminant, compare_samples, has_weight
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.settings import OPTIMIZERS, Settings
from hepeff.mem.status import Status
from hepeff.mem.weights import Columns, weigh

METHODS = ("maximise", "integrate", *OPTIMIZERS)


@dataclass(frozen=True)
class ScanRow:
    """One method's results. Pairs are for the signal and the background hypothesis.

    Attributes
    ----------
    times, time_spreads, total_spread
        CPU seconds per event, over both samples, and their standard deviations between events.
    zero_shares
        Of the events with the right objects, the share for which no weight was found.
    discriminants
        As from `compare_samples`; empty if a sample got no weights at all.
    """

    method: str
    hypotheses: tuple[str, ...]
    times: tuple[float, float]
    time_spreads: tuple[float, float]
    total_spread: float
    zero_shares: tuple[float, float]
    discriminants: dict[str, Discriminant]

    @property
    def total_time(self) -> float:
        """For both hypotheses."""
        return sum(self.times)


def scan_method(
    signal: ak.Array,
    background: ak.Array,
    hypotheses: Sequence[Hypothesis],
    settings: Settings,
    method: str,
    *,
    yields: Yields | None = None,
) -> ScanRow:
    """Weigh both samples under the signal and the background hypothesis, and time it.

    `method` is "maximise" (the default maximiser), "integrate", or one of `OPTIMIZERS`.
    """
    samples = signal, background
    if len(hypotheses) != 2 or not (len(signal) and len(background)):
        msg = (
            f"a scan needs two hypotheses and events in both samples, not {len(hypotheses)} "
            f"hypotheses, {len(signal)} signal and {len(background)} background events"
        )
        raise InputError(msg)
    # Each hypothesis is weighed alone, but must treat the recoil as it would beside the other.
    if (together := settings.with_recoil_for(hypotheses)).recoil == "met":
        settings = together
    settings = dataclasses.replace(
        settings,
        method="integrate" if method == "integrate" else "maximise",
        optimizer=None if method in ("maximise", "integrate") else method,
    )
    # Batches keep the cost of a call out of the times; their scatter gives that of single events.
    size = int(np.clip(min(map(len, samples)) // 10, 1, 20))
    batches = [[events[i : i + size] for i in range(0, len(events), size)] for events in samples]
    results: list[Columns] = [{}, {}]
    seconds: list[list[float]] = [[], []]
    for hypothesis, spent in zip(hypotheses, seconds, strict=True):
        weigh(batches[0][0], hypothesis, settings)  # compiles, and fills the caches
        for sample, result in zip(batches, results, strict=True):
            parts = []
            for batch in sample:
                start = time.process_time()
                parts.append(weigh(batch, hypothesis, settings))
                spent.append(time.process_time() - start)
            result |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    counts = np.array([len(batch) for sample in batches for batch in sample])
    totals = np.array([*seconds, np.sum(seconds, axis=0)])
    means = totals.sum(axis=1) / counts.sum()
    squares = ((totals - means[:, None] * counts) ** 2 / counts).sum(axis=1)
    spreads = np.sqrt(squares / (len(counts) - 1))
    names = [hypothesis.name for hypothesis in hypotheses]
    zeros = []
    for name in names:
        status = np.concatenate([result[f"{name}_status"] for result in results])
        failed = np.sum(status == Status.NO_SOLUTION)
        zeros.append(float(failed / max(failed + np.sum(status == Status.GOOD), 1)))
    scored = all(any(has_weight(result, name).any() for name in names) for result in results)
    found = compare_samples(results[0], results[1], names, yields=yields) if scored else {}
    return ScanRow(
        method=method,
        hypotheses=tuple(names),
        times=(float(means[0]), float(means[1])),
        time_spreads=(float(spreads[0]), float(spreads[1])),
        total_spread=float(spreads[2]),
        zero_shares=(zeros[0], zeros[1]),
        discriminants=found,
    )
