"""Each tutorial runs in an empty folder, and finds the truth of its toy within its own errors."""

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
}


@pytest.mark.parametrize("page", CHECKS)
def test_tutorial(page, run_page):
    run_page(page, then=CHECKS[page])
