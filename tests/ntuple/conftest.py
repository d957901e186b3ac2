import awkward as ak
import numpy as np
import pytest
import uproot


@pytest.fixture
def make_tree(tmp_path):
    """Write columns as a TTree, `basket` rows at a time, and return the path."""

    def make(name="in.root", tree="t", basket=None, **columns):
        columns = {k: v if isinstance(v, np.ndarray) else ak.Array(v) for k, v in columns.items()}
        types = {
            k: v.dtype if isinstance(v, np.ndarray) else v.type.content for k, v in columns.items()
        }
        rows = len(next(iter(columns.values())))
        with uproot.recreate(tmp_path / name) as file:
            written = file.mktree(tree, types)
            for start in range(0, rows, basket or rows or 1):
                written.extend({k: v[start : start + (basket or rows)] for k, v in columns.items()})
        return str(tmp_path / name)

    return make
