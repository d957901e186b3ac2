"""The default fit is as accurate as docs/benchmarks-efficiency.md and docs/reweighting.md say."""

import pytest

from hepeff import eff

PAGE, SEED = "benchmarks-efficiency.md", 31
# The samples are seeded, but another processor rounds otherwise, and a fit then takes another path,
# as it does with another seed. Seeds differ by up to a tenth in the error.
SLACK = 1.15
LABORATORY = [
    *("kstarmumu", "kstarmumu_pairs", "bs_parked", "d_neutral", "xic_veto"),
    *("b_kpipimumu", "kstarll_cut", "lb_pkmumu_veto", "b_kkk", "bs_central"),
]
VARIABLES = [
    *("tiny", "odd_terms", "vetoes", "trigger", "3_of_10", "decay_time", "ripples"),
    *("slanted_cut", "8_of_8"),
]


@pytest.mark.parametrize("name", [*LABORATORY, *VARIABLES])
def test_shape_error_and_pulls(name, benchmark_macro, stated):
    macro = benchmark_macro("efficiency")
    error, pulls = (stated(PAGE, f"`{name}`", column) for column in ("`auto`", "Pull RMS"))
    case = macro.CASES[name](seed=SEED)
    found = eff.fit(case.original, case.selected, variables=case.variables, **case.options)(
        case.probes
    )
    assert 100 * macro.shape_error(found.eff, case) < SLACK * error
    assert macro.pull_rms(found, case) < SLACK * max(pulls, 1.0)


@pytest.mark.parametrize("name", ["beauty", "shifted", "charm", "z_jets", "muons"])
def test_error_of_a_weight(name, benchmark_macro, stated):
    macro = benchmark_macro("reweighting")
    error = macro.score(macro.ours, *macro.make(name, 10_000, SEED))[0]
    assert 100 * error < SLACK * stated("reweighting.md", f"`{name}`", "hepeff")
