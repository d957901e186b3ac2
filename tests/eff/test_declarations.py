"""Declared vetoes, symmetries and flat original samples."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hepeff import eff, kinematics
from hepeff.eff.formulas import write_formula
from hepeff.eff.recipe import Recipe
from hepeff.eff.symmetries import fold
from hepeff.errors import InputError
from hepeff.expressions import Value, parse

POINTS = np.random.default_rng(0).uniform(-2, 2, (3, 200))
LEAVES = st.sampled_from(["x", "y", "0.5", "2", "pi", "TMath::Pi()"])
FORMS = [
    *(
        f"{f}({{}})"
        for f in ("-", "!", "abs", "sqrt", "log", "log10", "acos", "asin", "atan", "sq")
    ),
    *(f"({{}}){op}({{}})" for op in ("+", "-", "*", "/", "<", ">=", "==", "!=", "&&", "||")),
    *("({})^2", "atan2({},{})", "hypot({},{})", "min({},{})", "(x>0)&(({})<y)", "({})?({}):x"),
]
FORMULAS = st.recursive(
    LEAVES, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=5
)


@settings(max_examples=150)
@given(FORMULAS)
def test_a_formula_as_steps_gives_what_the_expression_gives(text):
    recipe, columns = Recipe(POINTS[:2]), dict(zip("xy", POINTS, strict=False))
    found = recipe.values[write_formula(recipe, parse(text), {"x": 0, "y": 1})]
    expected = parse(text).evaluate(lambda name: Value(np.asarray(columns.get(name, np.pi)))).data
    np.testing.assert_allclose(found, np.broadcast_to(expected, 200).astype(float), 1e-7, 1e-7)


@pytest.mark.parametrize(
    ("texts", "images"),
    [
        (["x -> -x"], [lambda x, y, z: (-x, y, z)]),
        (["x -> -x, z -> pi - z"], [lambda x, y, z: (-x, y, np.pi - z)]),
        (["x <-> y", "y<->z", "z -> -z"], [lambda x, y, z: (z, -x, y), lambda x, y, z: (-x, y, z)]),
        (["x -> y; y -> z; z -> x"], [lambda x, y, z: (z, x, y)]),
    ],
)
def test_all_images_fold_to_one_of_them(texts, images):
    def folded(points):
        recipe = Recipe(np.hstack([POINTS, points]))
        return np.array([recipe.values[r][200:] for r in fold(recipe, texts, ["x", "y", "z"])])

    for image in images:
        both = folded(np.hstack([POINTS, image(*POINTS)]))
        np.testing.assert_allclose(both[:, :200], both[:, 200:], atol=1e-12)
        assert len(np.unique(both[:, :200], axis=1).T) == 200


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x = -x", "cannot read"),
        ("x -> x + 1", "no symmetry"),
        ("x -> abs(x)", "no symmetry"),
        ("x -> y", "no symmetry"),
        ("x <-> yy", "did you mean 'y'"),
        ("x -> -x, x -> y", "twice"),
        ("x -> floor(x)", "elementary"),
    ],
)
def test_what_is_no_symmetry_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        fold(Recipe(POINTS), [text], ["x", "y", "z"])


def test_a_symmetry_is_exact_and_a_false_one_fails_closure(toy):
    original, selected = toy.samples(6000, efficiency=lambda e: 0.5 + 0.3 * e["x"] * e["y"])
    probes = toy.probes()
    model = eff.fit(original, selected, variables=toy.variables, symmetries=["x <-> y"])
    swapped = model({"x": probes["y"], "y": probes["x"]}, variations=True)
    np.testing.assert_array_equal(model(probes, variations=True).variations, swapped.variations)
    assert toy.errors(model, lambda e: 0.5 + 0.3 * e["x"] * e["y"])[1] < 2
    assert eff.closure(model, original, selected).passed
    wrong = eff.fit(original, selected, variables=toy.variables, symmetries=["y -> -y"])
    assert not eff.closure(wrong, original, selected).passed


def test_a_veto_is_exact_also_in_a_column_that_is_no_variable(toy):
    def draw(size, rng):
        return toy.draw(size, rng) | {"mass": rng.random(size)}

    def truth(events):
        vetoed = (np.hypot(events["x"], events["y"]) < 0.3) | (events["mass"] > 0.9)
        return toy.efficiency(events) * ~vetoed

    original, selected = toy.samples(6000, efficiency=truth, draw=draw)
    options = {"variables": toy.variables, "vetoes": ["x^2 + y^2 < 0.09", "mass > 0.9"]}
    probes = draw(2000, np.random.default_rng(9))
    probes["mass"][0] = 5.0
    for generated in (None, 12_000):
        model = eff.fit(original, selected, generated=generated, **options)
        found, vetoed = model(probes), truth(probes) == 0
        np.testing.assert_array_equal(found.status == 3, vetoed)
        assert not np.any([found.eff[vetoed], found.eff_err[vetoed], found.weight[vetoed]])
        expected = truth(probes) / (1 if generated else truth(original).mean())
        assert np.sqrt(np.mean(((found.eff - expected)[~vetoed] / found.eff_err[~vetoed]) ** 2)) < 2
        mean = len(selected["x"]) / generated if generated else 1
        assert model(original, cross_fit=False).eff.mean() == pytest.approx(mean)
    closure = eff.closure(model, original, selected)
    assert closure.passed
    assert closure.unrecoverable == pytest.approx(np.mean(truth(original) == 0))
    with pytest.raises(InputError, match=r"selected events lie inside the veto 'x > 0\.9'"):
        eff.fit(original, selected, variables=toy.variables, vetoes=["x > 0.9"])


def test_a_flat_box_needs_no_original_sample(toy):
    def draw(size, rng):
        return dict(zip("xy", rng.uniform(-1, 1, (2, size)), strict=True))

    selected = toy.samples(6000, draw=draw)[1]
    box = eff.FlatBox({"x": (-1, 1), "y": (-1, 1)})
    model = eff.fit(box, selected, variables=toy.variables, generated=12_000)
    found = model(toy.probes())
    assert np.sqrt(np.mean(((found.eff - toy.efficiency(toy.probes())) / found.eff_err) ** 2)) < 2
    assert model.summary()["original_density"] == "flat box"
    assert eff.closure(model, box, selected, generated=12_000).passed
    with pytest.raises(InputError, match="'z', which is not used"):
        eff.fit(eff.FlatBox({"x": (-1, 1), "z": (0, 1)}), selected, variables=["x"])


def test_flat_phase_space_needs_none_either():
    masses = {"K": 0.494, "pi1": 0.14, "pi2": 0.14}
    decays = kinematics.phase_space(1.87, list(masses.values()), 8000, seed=5).transpose(1, 0, 2)
    m12, m13 = (kinematics.invariant_mass(decays[0], other) for other in decays[1:])
    chance = 0.9 - 0.4 * m12
    kept = np.random.default_rng(1).random(8000) < chance
    flat = eff.FlatPhaseSpace(1.87, masses, {"a": "decay.m12", "b": "decay.m13"})
    model = eff.fit(flat, {"a": m12[kept], "b": m13[kept]}, variables=["a", "b"], generated=8000)
    found = model({"a": m12, "b": m13})
    assert np.mean(found.status == 0) > 0.999
    assert np.sqrt(np.mean(((found.eff - chance) / found.eff_err) ** 2)) < 2
