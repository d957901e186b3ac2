from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

from hepeff import eff, kinematics
from hepeff.eff.learn.tuning import TUNING
from hepeff.errors import InputError
from hepeff.samples import generate


@pytest.mark.parametrize(
    ("method", "limit"),
    [("auto", 0.08), ("mlp", 0.09), ("paper", 0.09), ("xgboost", 0.11), ("legendre", 0.12)],
)
def test_each_method_finds_the_efficiency_within_its_errors(toy, method, limit):
    model = toy.model(method)
    error, pull = toy.errors(model)
    assert error < limit  # 0.22 with no correction
    assert 0.4 < pull < 1.7
    assert not model.absolute
    assert model(toy.samples(8000)[0], cross_fit=False).eff.mean() == pytest.approx(1, abs=2e-3)


@pytest.mark.parametrize("method", ["auto", "xgboost"])
def test_a_few_variations_keep_the_mean_and_the_first_carry_a_yields_error(toy, method):
    original, selected = toy.samples(8000)
    found = toy.model(method)(original, variations=True, cross_fit=False)
    assert found.variations.shape[1] <= 21
    # A free normalisation would move the mean by 1 / √8000 = 0.011.
    np.testing.assert_allclose(found.variations.mean(axis=0), found.eff.mean(), atol=2e-3)
    half = toy.model(method)(toy.take(selected, selected["x"] > 0), variations=True)
    shifts = np.sum(1 / half.variations - 1 / half.eff[:, None], axis=0)[
        : -len(toy.model(method).members)
    ]
    assert np.sum(shifts[:5] ** 2) > 0.8 * np.sum(shifts**2)


def test_the_papers_recipes(toy):
    layers = toy.model("paper").members[0].parts[0].layers
    assert [(len(x.bias), x.activation) for x in layers] == [(12, "tanh"), (1, "linear")]
    degrees = [len(s.constants) - 1 for s in toy.model("paper").calibration if s.op == "polynomial"]
    assert degrees == [5]
    options = {"method": "paper", "hidden": (14, 6), "gaussianise": True}
    model = eff.fit(*toy.samples(8000), variables=toy.variables, **options)
    assert [len(layer.bias) for layer in model.members[0].parts[0].layers] == [14, 6, 1]
    assert toy.errors(model)[0] < 0.08


def test_legendre_coefficients_are_the_moments_of_the_selected_events(toy):
    def flat(size, rng):
        return dict(zip("xy", rng.uniform(-1, 1, (2, size)), strict=True))

    original, selected = toy.samples(50_000, draw=flat)
    model = eff.fit(original, selected, variables=["x", "y"], method="legendre", orders=(1, 1))
    x, y = selected["x"], selected["y"]
    moments = [1, 3 * y.mean(), 3 * x.mean(), 9 * (x * y).mean()]
    fitted = np.mean([member.parts[0].coefficients[0] for member in model.members], axis=0)
    np.testing.assert_allclose(fitted, moments, atol=3e-4)
    variances = np.sum(model.spread.coefficients**2, axis=0)
    assert variances[3] == pytest.approx(np.var(9 * x * y) / len(x), rel=0.6)


def test_a_flat_efficiency_gets_no_structure(toy):
    def half(events):
        return np.full(len(events["x"]), 0.5)

    model = eff.fit(*toy.samples(20_000, efficiency=half), variables=toy.variables)
    assert toy.errors(model, half)[0] < 0.015


def test_a_small_odd_term_survives(toy):
    def angles(size, rng):
        return {"x": rng.uniform(-1, 1, size), "y": rng.uniform(-np.pi, np.pi, size)}

    def efficiency(events):
        return (0.9 - 0.4 * events["x"] ** 2) * (1 + 0.03 * np.sin(events["y"]))

    original, selected = toy.samples(20_000, 0, efficiency, angles, 150_000)
    model = eff.fit(original, selected, variables=toy.variables)
    assert model.training.original_density == "flat box"
    up, down = (model({"x": [-0.5, 0, 0.5], "y": [y] * 3}).eff.sum() for y in (1.57, -1.57))
    assert (up - down) / (up + down) == pytest.approx(0.03, abs=0.012)


def test_a_decay_is_frame_independent_and_symmetric_only_as_declared():
    made = generate("d0_tight", 3000)
    options = {"variables": made.variables, "decay": made.daughters}
    model = eff.fit(made.original, made.selected, identical=[("pi1", "pi2")], **options)
    events = generate("d0_tight", 200, seed=5).original
    lab = {name: kinematics.as_array(events[name]) for name in made.daughters}

    def efficiency(daughters):
        return model(daughters | kinematics.four_body_masses(*daughters.values())).eff

    rest = {name: kinematics.to_rest_frame(p, sum(lab.values())) for name, p in lab.items()}
    assert efficiency(lab).std() > 0.05
    np.testing.assert_allclose(efficiency(rest), efficiency(lab), rtol=1e-5)
    swapped = lab | {"pi1": lab["pi2"], "pi2": lab["pi1"]}
    np.testing.assert_allclose(efficiency(swapped), efficiency(lab), rtol=1e-5)


def test_daughters_of_equal_mass_may_differ():
    rng = np.random.default_rng(0)
    p = kinematics.phase_space(1.87, [0.494, 0.14, 0.14], 8000, rng)
    events = dict(zip(("K", "a", "b"), p.transpose(1, 0, 2), strict=True))
    truth = 0.1 + p[:, 1, 0]
    model = eff.fit(events, decay=list(events), passed=rng.random(8000) < truth)
    assert np.std(model(events).eff - truth) < 0.2 * truth.std()


def test_awkward_records_and_threads_give_the_same_model(toy):
    steps = []
    original, selected = map(ak.zip, toy.samples(8000))
    model = eff.fit(
        original, selected, variables=toy.variables, jobs=3, progress=lambda *s: steps.append(s)
    )
    assert model.to_json() == toy.model().to_json()
    assert [done for done, _ in steps] == list(range(steps[0][1] + 1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": []}, "name the variables"),
        ({"variables": ["X"]}, "no column 'X' in the selected sample; did you mean 'x'"),
        ({"method": "legender"}, "did you mean 'legendre'"),
        ({"hidden": (3,)}, "belong to the methods paper and mlp"),
        ({"method": "mlp", "hidden": (0,)}, "1 to 48 neurons"),
        ({"method": "legendre", "orders": (1,)}, "for each variable that varies"),
        ({"passed": np.ones(100)}, "either a selected sample or"),
        ({"original_weight": np.ones(3)}, "got 3 values for 100 events"),
        ({"original_weight": -np.ones(100)}, "add up to -100"),
        ({"generated": 5}, "cannot be below"),
        ({"decay": ["x", "y"]}, "3 to 6 different daughters"),
        ({"identical": [("a", "b")]}, "'a' is not a daughter"),
    ],
)
def test_mistakes_are_named(toy, options, message):
    with pytest.raises(InputError, match=message):
        eff.fit(*toy.samples(100), **({"variables": toy.variables} | options))


def test_masses_of_the_daughters_need_no_columns_of_their_own():
    made = generate("d0", 600)
    options = {"decay": made.daughters, "method": "paper"}
    stored = eff.fit(made.original, made.selected, variables=["m12"], **options)
    computed = eff.fit(made.original, made.selected, variables=["decay.m12"], **options)
    assert computed.ranges["decay.m12"] == pytest.approx(stored.ranges["m12"])
    assert computed(made.selected).eff == pytest.approx(stored(made.selected).eff, rel=1e-3)


def test_starting_on_cells_ends_at_the_same_accuracy(toy, monkeypatch):
    monkeypatch.setattr("hepeff.eff.learn.plan.TUNING", replace(TUNING, least_rows_per_cell=1000))
    plain = eff.fit(*toy.samples(8000), variables=toy.variables, method="mlp")
    assert plain != toy.model("mlp")
    assert toy.errors(toy.model("mlp"))[0] < 1.3 * toy.errors(plain)[0]
