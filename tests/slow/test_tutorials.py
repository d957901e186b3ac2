"""Each analysis runs in an empty folder, and finds the truth of its toy within its own errors."""

import pytest

# The checks see the tutorial's names. Three and a half errors allow for the dozen results here.
CHECKS = {
    "tutorials/angular.md": """
pulls = (result.values - true) / total
assert np.abs(pulls).max() < 3.5 < np.abs((ignoring.values - true) / total).max(), pulls
""",
    "tutorials/dalitz.md": """
pulls = (result.values - fractions(TRUE)) / np.hypot(statistical, result.errors)
assert np.abs(pulls).max() < 3.5, pulls
""",
    "tutorials/reweighting.md": """
truth = passes(signal).mean()
assert abs(nominal - truth) < 3.5 * error < abs(passes(simulation).mean() - truth)
""",
    "tutorials/tag-and-probe.md": """
assert abs(measured - truth[0] / truth[1]) < 3.5 * error < 1 - measured
""",
    "tutorials/tth.md": """
values, errors = np.transpose(list(results.values()))
assert np.allclose(values, 1, atol=0.02) and np.all(np.diff(errors) > 0), results
assert np.median(ratios["tth"]) > np.median(ratios["ttbb"])
""",
    "tutorials/couplings.md": """
import json
assert np.allclose(ratio, 1, rtol=1e-9, atol=0) and abs(odd.mean()) < 3.5 * error
for pieces in json.load(open("fit/summary.json"))["intervals"].values():
    assert any(low < 0 < high for low, high in pieces["95%"]), pieces
""",
}


@pytest.mark.parametrize("page", CHECKS)
def test_tutorial(page, run_page, data_dir, tmp_path):
    (tmp_path / "data").symlink_to(data_dir)
    run_page(page, then=CHECKS[page])
