import awkward as ak
import numpy as np

from hepeff.jobs.checkpoints import Checkpoints
from hepeff.ntuple import Provenance


def test_a_finished_range_of_lists_is_read_back_as_it_was(tmp_path):
    store = Checkpoints(tmp_path / "out.root", Provenance("test", {}).record())
    status = ak.unflatten(np.int32([0, 2, 3]), [2, 0, 1])
    with store.claimed():
        store.save(range(3), {"status": status, "n_status": np.arange(3.0)})
        found = store.load(range(3))
    assert list(found) == ["status", "n_status"]
    assert (found["status"].tolist(), found["status"].type) == (status.tolist(), status.type)
    assert found["n_status"].tolist() == [0, 1, 2]
