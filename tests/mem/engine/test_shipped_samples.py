"""No event of the example files ends in a failure of the engine."""

import numpy as np
import pytest

from hepeff import mem
from hepeff.ntuple import Source

BOTH = ["tth", "ttbb"]
FAILURES = [mem.Status.NO_SOLUTION, mem.Status.NOT_A_NUMBER]


@pytest.mark.parametrize(
    ("name", "hypotheses"),
    [
        ("tth.lhe.gz", BOTH),
        ("ttbb.lhe.gz", BOTH),
        ("tt_dilep.lhe.gz", ["tt_dilep", "ww"]),
        ("wh.lhe.gz", ["wh", "wbb"]),
        ("wbb.lhe.gz", ["wh", "wbb"]),
        ("zh.lhe.gz", ["zh", "zbb"]),
        ("tth_reco.root", BOTH),
        ("ttbb_reco.root", BOTH),
    ],
)
def test_every_event_with_the_right_objects_has_a_weight(data_dir, name, hypotheses):
    events = mem.read_events(Source(data_dir / "events" / name), hypotheses)[:20]
    weights = mem.weigh(events, hypotheses)
    plain = mem.weigh(events[:8], hypotheses, mem.Settings(optimizer="LN_SBPLX", budget=40))
    for hypothesis in hypotheses:
        assert mem.Status.GOOD in weights[f"{hypothesis}_status"]
        assert not np.isin(weights[f"{hypothesis}_status"], FAILURES).any()
        assert mem.Status.NOT_A_NUMBER not in plain[f"{hypothesis}_status"]
