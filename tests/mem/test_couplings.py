import awkward as ak
import numpy as np
import pytest

from hepeff import mem
from hepeff.errors import InputError
from hepeff.kinematics import phase_space
from hepeff.mem.couplings import expansions, stored_terms
from hepeff.mem.grid import weigh_at
from hepeff.ntuple import Source

ZH = "zh=p p > z h, z > mu+ mu-, h > b b~"


def terms_of(hypothesis, *couplings):
    (expansion,) = expansions([hypothesis], couplings).values()
    return expansion.terms.names


def log_weights_at(branches, name, *values):
    ratio = branches[f"{name}_poly"] @ stored_terms(branches, name)(np.array(values))
    return branches[f"{name}_poly_logp"] + np.log(ratio)


def plug_in(square, **parameters):
    """ZH with |M|² = square(energy of the first b quark / 100 GeV, parameters) × the Higgs peak."""

    def function(momenta, initial, final, given):
        higgs = momenta[:, -2:].sum(axis=1) ** 2 @ [1, -1, -1, -1]
        return square(momenta[:, -2, 0] / 100, given) / (1 + ((higgs - 125**2) / 0.8) ** 2)

    function.parameters, string = parameters, "u u~ > z h, z > mu+ mu-, h > b b~"
    return mem.Hypothesis("mine", mem.FunctionProcess(function, string))


@pytest.fixture(scope="module")
def four_leptons():
    p = phase_space(125.0, [0.0] * 4, 20)
    fields = dict(zip(("E", "px", "py", "pz"), p.transpose(2, 0, 1), strict=True))
    particles = ak.zip(fields | {"pdgId": np.tile([-11, 11, -13, 13], (20, 1))})
    return mem.generator_events(ak.from_regular(particles))


@pytest.fixture(scope="module")
def zh_events(data_dir):
    return mem.read_events(Source(data_dir / "events/zh.lhe.gz"), [ZH], smear=0.15)[:4]


def test_the_terms_are_those_of_the_amplitudes():
    h4l = mem.Hypothesis.parse("h4l")
    assert terms_of(h4l, "C_ZZ_odd") == ["1", "c_zz_odd", "c_zz_odd^2"]
    # A scalar's production and decay factorise, and the two parities of ggH do not interfere.
    productions = "kappa_g^2", "kappa_g_odd^2"
    expected = {each + decay for each in productions for decay in ("", "*c_zz", "*c_zz^2")}
    assert set(terms_of(h4l, "kappa_g", "kappa_g_odd", "c_zz")) == expected
    assert terms_of(mem.Hypothesis.parse(ZH), "ymb") == ["ymb^2"]


@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_degree_is_found_in_any_unit(unit):
    mine = plug_in(lambda x, c: (1 + x * c["a"] * c["b"] / unit) ** 2 + c["b"] ** 4, a=0.0, b=0.0)
    assert set(terms_of(mine, "a", "b")) == {"1", "a*b", "a^2*b^2", "b^4"}


@pytest.mark.parametrize(
    "factor",
    [lambda b: 1 + abs(b) ** 3, lambda b: 2 + np.cos(b), lambda b: np.exp(min(b, 700) * 0.01)],
)
def test_a_parameter_that_is_no_polynomial_is_named(factor):
    mine = plug_in(lambda x, c: (1 + x * c["a"]) ** 2 * factor(c["b"]), a=0.0, b=0.0)
    with pytest.raises(InputError, match="no polynomial in b:"):
        terms_of(mine, "a", "b")


@pytest.mark.parametrize(
    ("couplings", "cause"),
    [
        (["kappa_z", "mh"], "no polynomial in mh: it changes a mass"),
        (["wh"], "no polynomial in wh: it changes a mass or a width"),
        (["alpha_s"], "alpha_s may run"),
        (["kappa_z", "kappa_t"], "kappa_t has no effect on h4l"),
        (["kapa_z"], "did you mean 'kappa_z'"),
        (["c_zz", "C_ZZ"], "each once"),
    ],
)
def test_refusals(couplings, cause):
    with pytest.raises(InputError, match=cause):
        terms_of(mem.Hypothesis.parse("h4l"), *couplings)


def test_the_polynomial_gives_the_weight_at_any_couplings(four_leptons):
    h4l = mem.Hypothesis.parse("h4l", c_zz=0.5)
    found = mem.weigh_couplings(four_leptons, [h4l, "zz4l"], ["c_zz", "c_zz_odd"])
    assert not [key for key in found if key.startswith("zz4l")]

    def exact(even, odd):
        return mem.weigh(four_leptons, h4l.replace(c_zz=even, c_zz_odd=odd))["h4l_logp"]

    for point in (0.5, 0), (0, 0), (-30, 7):
        assert log_weights_at(found, "h4l", *point) == pytest.approx(exact(*point), abs=1e-8)
    # Differences are exact for a polynomial of the second degree.
    r = {(i, j): np.exp(exact(0.5 + i, j) - exact(0.5, 0)) for i in (-1, 0, 1) for j in (-1, 0, 1)}
    expected = {
        "c_zz": (r[1, 0] - r[-1, 0]) / 2,
        "c_zz_odd": (r[0, 1] - r[0, -1]) / 2,
        "c_zz_c_zz": (r[1, 0] + r[-1, 0]) / 2 - 1,
        "c_zz_c_zz_odd": (r[1, 1] - r[1, -1] - r[-1, 1] + r[-1, -1]) / 4,
    }
    for key, values in expected.items():
        assert found[f"h4l_oo_{key}"] == pytest.approx(values, abs=1e-8)


def test_an_event_without_a_weight_changes_no_other(four_leptons):
    every = mem.weigh_couplings(four_leptons, "h4l", "c_zz")
    some = mem.weigh_couplings(four_leptons[2:], "h4l", "c_zz", selected=np.arange(18) > 0)
    for key in "h4l_poly", "h4l_poly_logp", "h4l_oo_c_zz":
        assert np.all(some[key][0] == mem.MISSING)
        assert np.array_equal(some[key][1:], every[key][3:])
    assert mem.weigh_couplings(four_leptons[:0], "h4l", "c_zz")["h4l_poly"].shape == (0, 3)


def test_integrated_weights_are_exactly_polynomial(zh_events):
    values = np.array([-40, -3, 2, 9, 25.0])
    logp, _ = weigh_at(zh_events, f"{ZH} @ higgs", [{"c_zz": x} for x in values])["zh"]
    p = np.exp(logp - logp.max(axis=1, keepdims=True)).T
    assert np.vander(values, 3) @ np.polyfit(values, p, 2) == pytest.approx(p, abs=1e-9)


def test_a_term_is_covered_where_the_nominal_amplitude_vanishes(zh_events):
    def square(x, c):
        is_new = np.sin(40 * x) > 0.5
        return np.where(is_new, c["a"] ** 2, 1.0)

    mine, settings = plug_in(square, a=0.0), mem.Settings(precision=0.03, fit=False)
    found = mem.weigh_couplings(zh_events, mine, "a", settings)
    for value in 0, 1, 50:
        # Four standard deviations of the difference of two integrals.
        alone = mem.weigh(zh_events, mine.replace(a=value), settings)["mine_logp"]
        assert log_weights_at(found, "mine", value) == pytest.approx(alone, abs=0.17)
