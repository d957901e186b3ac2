"""Only a known or declared dimension is converted; sizes serve to refuse, never to guess."""

import numpy as np
import pytest

from hepeff import eff

PAIR = "--original original.root --selected selected.root --method legendre"
APPLY = "eff apply fit/model.json data.root -o out.root"


def scaled(events, **factors):
    return events | {name: factor * events[name] for name, factor in factors.items()}


def test_two_samples_need_their_units_and_dimensions(bench):
    original, selected = bench.write_pair()
    options = f"{PAIR} --vars 'log(x+1),y' --region 'low=x<0.5'"
    expected = bench.fit(options, "in_gev")
    bench.write("original", scaled(original, x=1e3))
    assert "MeV" in bench.refusal(f"eff fit {options} -o fit")
    assert "--dimension x=POWER, with" in bench.refusal(
        f"eff fit {options} --original-units MeV -o fit"
    )
    assert "MeV" in bench.refusal(f"eff fit {options} --original-units MeV --dimension x=2 -o fit")

    found = bench.fit(f"{options} --original-units MeV --dimension x=1")
    assert found["closure"]["p_value"] == pytest.approx(expected["closure"]["p_value"], abs=0.02)
    in_gev = bench.apply(selected, model="in_gev")["eff"]
    assert bench.apply(selected)["eff"] == pytest.approx(in_gev, rel=2e-3)
    in_mev = scaled(selected, x=1e3)
    assert bench.apply(in_mev, "--units MeV")["eff"] == pytest.approx(in_gev, rel=2e-3)
    bench.write("data", in_mev)
    assert "MeV" in bench.refusal(APPLY)


@pytest.mark.parametrize("declared", ["", "--units MeV"])
def test_a_model_in_mev_refuses_undeclared_gev(bench, declared):
    original, selected = bench.write_pair(1000, 1000)
    bench.write("original", scaled(original, x=1e3))
    bench.write("selected", scaled(selected, x=1e3))
    bench.fit(f"{PAIR} --vars x,y {declared}")
    assert bench.apply("original")["eff"].mean() == pytest.approx(1, abs=0.02)
    bench.write("data", selected)
    assert "MeV" in bench.refusal(APPLY)
    assert "MeV" in bench.refusal(f"{APPLY} --units GeV")


def test_a_corner_of_the_range_gets_the_declared_power(bench):
    for name, events in zip(("original", "selected"), bench.write_pair(2000, 2000), strict=True):
        bench.write(name, events | {"x": 1e5 + 2e7 * events["x"]})
    bench.fit(f"{PAIR} --vars x,y --units MeV")
    corner = {"x": np.linspace(0.15, 0.25, 50), "y": np.linspace(0.005, 0.02, 50)}
    in_mev = bench.apply(scaled(corner, x=1e6))
    assert not in_mev["status"].any()
    converted = bench.apply(corner, "--units GeV --dimension x=2,y=0")
    assert converted["eff"] == pytest.approx(in_mev["eff"])


def test_a_pure_number_with_a_shifted_spectrum_is_never_scaled(bench):
    chi2 = np.exp(bench.rng.normal(np.log(10), 3, 4000))
    passed = bench.rng.random(4000) < 0.02 + 0.8 / (1 + 100 / chi2) ** 2
    bench.write("original", {"chi2": chi2, "passed": passed})
    bench.fit("--original original.root --passed passed --vars 'log(chi2)' --method legendre")
    expected = bench.apply({"chi2": chi2[passed]})["eff"]
    for options in ("--units GeV", "--units MeV --dimension chi2=0"):
        assert np.array_equal(bench.apply("points", options)["eff"], expected)
    bench.write("data", {"chi2": chi2[passed]})
    assert "--dimension chi2=POWER" in bench.refusal(f"{APPLY} --units MeV")
    assert "in use are chi2" in bench.refusal(f"{APPLY} --units MeV --dimension chi=0")


def test_a_model_fitted_on_arrays_does_not_ignore_a_declared_unit(bench):
    original, selected = bench.write_pair(500, 500)
    eff.fit(original, selected, variables=["x"], method="legendre").save("fit/model.json")
    bench.write("data", scaled(selected, x=1e3))
    assert "--dimension x=POWER" in bench.refusal(f"{APPLY} --units MeV")
    found = bench.apply("data", "--units MeV --dimension x=1")
    assert found["eff"] == pytest.approx(bench.apply("selected")["eff"])
