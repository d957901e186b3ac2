"""The weights are as accurate as docs/benchmarks-mem.md says, on the events in data/events."""

import awkward as ak
import numpy as np
import pytest

from hepeff import mem

SAMPLES = {
    "smeared": ("{}.lhe.gz", ["tth", "ttbb"]),
    "two leptons": ("{}_reco.root", ["tth", "ttbb"]),
    "one lepton": ("{}_1l.root", ["tth_semilep", "ttbb_semilep"]),
}


@pytest.fixture(params=SAMPLES)
def sample(request, benchmark_macro, data_dir, monkeypatch):
    """The benchmark with the hypotheses of one kind of event, and the two files of that kind."""
    macro, (pattern, hypotheses) = benchmark_macro("mem"), SAMPLES[request.param]
    monkeypatch.setattr(macro, "BOTH", hypotheses)
    return macro, [data_dir / "events" / pattern.format(name) for name in ("tth", "ttbb")]


def test_integrals_reach_their_precision_and_their_errors_cover(sample):
    macro, files = sample
    rms, largest, reached = macro.errors(files, 100)
    assert rms < 1.2
    assert reached >= 0.99
    assert largest < 5


def test_the_default_is_within_its_precision_of_a_long_integral(sample):
    macro, files = sample
    events, precision = ak.concatenate(macro.samples_of(files, 50)), 0.12
    rough = mem.weigh(events, macro.BOTH)
    long = mem.weigh(events, macro.BOTH, mem.Settings(precision=0.03, seed=1, fit=False))
    has_llr = long["llr"] > mem.MISSING
    shifts = np.array([(rough[f"{h}_logp"] - long[f"{h}_logp"])[has_llr] for h in macro.BOTH])
    # A bias of half the error adds a tenth to the whole error.
    assert abs(shifts.mean()) < precision / 2
    assert np.quantile(np.abs(shifts), 0.68) < 1.2 * np.hypot(precision, 0.03)


def test_the_separation_of_smeared_events(benchmark_macro, data_dir, stated):
    files = [data_dir / "events" / f"{name}.lhe.gz" for name in ("tth", "ttbb")]
    samples = benchmark_macro("mem").smeared(files, 100)
    roc = mem.roc_curve(*(mem.weigh(events, ["tth", "ttbb"])["llr"] for events in samples))
    assert roc.auc > stated("benchmarks-mem.md", "`maximise`", "AUC") - 2 * roc.auc_error
