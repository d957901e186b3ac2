"""The default fit is as accurate as docs/benchmarks-efficiency.md and docs/reweighting.md say."""

import pytest

PAGE, SEED, LABORATORY_SEEDS = "benchmarks-efficiency.md", 31, (41, 42, 43, 44)
# The samples are seeded, but another processor rounds otherwise, and a fit then takes another path.
# The laboratory stage may then choose other factors, so its figures are means over several seeds.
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
    seeds = LABORATORY_SEEDS if name in LABORATORY else [SEED]
    found = macro.mean(macro.score(macro.CASES[name](seed=seed)) for seed in seeds)
    assert 100 * found.errors[0] < SLACK * error
    assert found.pull_rms < SLACK * max(pulls, 1.0)


@pytest.mark.parametrize("name", ["beauty", "shifted", "charm", "z_jets", "muons"])
def test_error_of_a_weight(name, benchmark_macro, stated):
    macro = benchmark_macro("reweighting")
    error = macro.score(macro.ours, *macro.make(name, 10_000, SEED))[0]
    assert 100 * error < SLACK * stated("reweighting.md", f"`{name}`", "hepeff")
