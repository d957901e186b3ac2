"""Vetoes that nobody declares and that are no boxes, and the corners of a Dalitz plot."""

import numpy as np
import pytest

from hepeff import eff, kinematics
from hepeff.eff.learn.bands import empty_bands

SHAPES = {
    "wave": lambda x, y: np.abs(y - 0.25 - 0.5 * np.sin(np.pi * x) ** 2) < 0.02,
    "ring": lambda x, y: np.abs(np.hypot(x - 0.5, y - 0.5) - 0.3) < 0.02,
    "corner": lambda x, y: x + y > 1.6,
}


def covered(x, chance, rng, subset=True):
    selected, original = rng.random(len(chance)) < chance, np.ones(len(chance), bool)
    if not subset:
        original[::2] = False
        selected &= ~original
    bands = empty_bands(x, selected, original, np.zeros_like(original))
    return np.any([chance < 0, *(band.contains(x) for band in bands)], axis=0)


@pytest.mark.parametrize("subset", [True, False])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_veto_is_found_among_other_variables(shape, subset):
    rng = np.random.default_rng(0)
    x = rng.random((3, 100_000), np.float32)
    vetoed = SHAPES[shape](x[2], x[0])
    inside = covered(x, 0.4 * ~vetoed, rng, subset)
    assert inside[vetoed].mean() > 0.85
    assert inside[~vetoed].mean() < 0.01


@pytest.mark.parametrize("seed", range(6))
def test_an_efficiency_that_only_fades_has_none(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(3, 30_000)).astype(np.float32)
    assert not covered(x, 0.8 / (1 + np.exp(-3 * x[0] * x[1])), rng, seed % 2).any()


def test_a_curved_veto_gets_status_3_and_does_not_pull_down_its_surroundings():
    rng = np.random.default_rng(1)
    events, probes = (dict(zip("xy", rng.random((2, n)), strict=True)) for n in (30_000, 10_000))
    passed = (rng.random(30_000) < 0.5) & ~SHAPES["wave"](**events)
    found, vetoed = (
        eff.fit(events, passed=passed, variables=["x", "y"])(probes),
        SHAPES["wave"](**probes),
    )
    assert np.mean(found.status[vetoed] == 3) > 0.9
    # The veto is 4% of the plane, and the counting error of the rest 0.6%.
    assert found.eff[found.status == 0].mean() == pytest.approx(0.5, rel=0.02)


def test_the_corners_of_a_dalitz_plot_are_followed():
    def draw(size, seed):
        decays = kinematics.phase_space(5.28, [0.494, 0.14, 0.14], size, seed).transpose(1, 0, 2)
        momenta = np.linalg.norm(decays[..., 1:], axis=2)
        masses = {
            f"s{k + 1}3": kinematics.invariant_mass(decays[k], decays[2]) ** 2 for k in (0, 1)
        }
        return masses, 0.9 * np.prod(1 - np.exp(-((momenta / 0.45) ** 1.5)), axis=0), momenta

    events, chance, _ = draw(30_000, 3)
    passed = np.random.default_rng(3).random(30_000) < chance
    probes, truth, momenta = draw(30_000, 4)
    found, corner = (
        eff.fit(events, passed=passed, variables=list(events))(probes),
        momenta.min(axis=0) < 0.2,
    )
    # About 45 selected events lie there, which counting would know to 15%.
    assert found.eff[corner].sum() == pytest.approx(truth[corner].sum(), rel=0.3)
    assert np.sqrt(np.mean(((found.eff - truth) / found.eff_err)[corner] ** 2)) < 2


def test_a_straight_cut_gets_one_hole_with_a_straight_edge():
    rng = np.random.default_rng(2)
    events, probes = (dict(zip("xy", rng.random((2, n)), strict=True)) for n in (40_000, 200_000))
    passed = (rng.random(40_000) < 0.5) & ~SHAPES["corner"](**events)
    model = eff.fit(events, passed=passed, variables=["x", "y"])
    assert model.holes_found == {"boxes": 0, "bands": 1}
    # A line has two parameters, each known to about one of the 20,000 events per unit area.
    assert np.mean((model(probes).status == 3) != SHAPES["corner"](**probes)) < 10 / 20_000
