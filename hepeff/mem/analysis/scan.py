"""Time and separation of each way to weigh events: Table 2 and Fig. 4 of arXiv:1908.05286."""

import dataclasses
import time
from collections.abc import Sequence
from dataclasses import dataclass

import awkward as ak
import numpy as np

from hepeff.errors import InputError
from hepeff.mem.analysis.discriminants import Yields
from hepeff.mem.analysis.separation import Discriminant, compare_samples, has_both_weights
from hepeff.mem.hypothesis import Hypothesis
from hepeff.mem.settings import OPTIMIZERS, Settings
from hepeff.mem.status import Status, has_weight
from hepeff.mem.weights import Columns, weigh

METHODS = ("maximise", "integrate", *OPTIMIZERS)

# The statuses of an event that has the right objects.
_TRIED = (Status.GOOD, Status.IMPRECISE, Status.NO_SOLUTION, Status.NOT_A_NUMBER)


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
        As from `compare_samples`; empty if no event of a sample got both weights.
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

    `method` is "maximise" (the default maximiser), "integrate", or one of `OPTIMIZERS`. Of the
    `settings`, the first two take `precision`, and the others `budget` and `tolerance`. The
    efficiencies of `yields` are those of reaching the events with the right objects; an event for
    which the method then finds no weight is lost to its significance.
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
    settings = _for_method(settings, method)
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
        tried = status[np.isin(status, _TRIED)]
        zeros.append(float(np.sum(~has_weight(tried)) / max(len(tried), 1)))
    found = {}
    if all(has_both_weights(result, names).any() for result in results):
        left = _after_failures(yields, results, names) if yields else None
        found = compare_samples(results[0], results[1], names, yields=left)
    return ScanRow(
        method=method,
        hypotheses=tuple(names),
        times=(float(means[0]), float(means[1])),
        time_spreads=(float(spreads[0]), float(spreads[1])),
        total_spread=float(spreads[2]),
        zero_shares=(zeros[0], zeros[1]),
        discriminants=found,
    )


def _for_method(settings: Settings, method: str) -> Settings:
    if method not in ("maximise", "integrate"):
        return dataclasses.replace(settings, method="maximise", optimizer=method, precision=None)
    return dataclasses.replace(
        settings,
        method="integrate" if method == "integrate" else "maximise",
        optimizer=None,
        budget=None,
        tolerance=None,
    )


def _after_failures(yields: Yields, results: Sequence[Columns], names: Sequence[str]) -> Yields:
    signal, background = (
        has_both_weights(result, names).sum()
        / np.logical_and(*(np.isin(result[f"{name}_status"], _TRIED) for name in names)).sum()
        for result in results
    )
    return dataclasses.replace(
        yields,
        signal_efficiency=yields.signal_efficiency * signal,
        background_efficiency=yields.background_efficiency * background,
    )
