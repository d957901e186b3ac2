"""The default fit is as accurate as docs/benchmarks-efficiency.md says."""

import pytest

from hepeff import eff

PAGE = "benchmarks-efficiency.md"
# The samples are seeded, but another processor rounds otherwise, and a fit then takes another path,
# as it does with another seed. Seeds differ by up to a tenth in the error.
SLACK = 1.15
LABORATORY = ["kstarll", "kstarmumu_barrel", "lb_pkmumu", "b_kkk", "ds_five_body", "b_kkk_veto"]
VARIABLES = ["tiny", "odd_terms", "vetoes", "trigger", "3_of_10", "decay_time", "slanted_cut"]


@pytest.mark.parametrize("name", [*LABORATORY, *VARIABLES])
def test_shape_error_and_pulls(name, benchmark_macro, stated):
    macro = benchmark_macro("efficiency")
    error, pulls = (stated(PAGE, f"`{name}`", column) for column in ("`auto`", "Pull RMS"))
    case = macro.CASES[name]()
    found = eff.fit(case.original, case.selected, variables=case.variables, **case.options)(
        case.probes
    )
    assert 100 * macro.shape_error(found.eff, case) < SLACK * error
    assert macro.pull_rms(found, case) < SLACK * max(pulls, 1.0)
