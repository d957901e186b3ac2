import json
from functools import cache

import numpy as np
import pytest

from hepeff import eff, plot, reweight
from hepeff.errors import InputError
from hepeff.reweight import Status


def draw(size, rng, shift=0.0):
    """`pt` has a long tail; the spectator `p` follows it, and `ghost` is on its own."""
    a, b, c, d = rng.normal(size=(4, size))
    pt = np.exp(0.6 * (a + shift))
    return {"pt": pt, "eta": b, "p": pt * np.exp(0.2 * c), "ghost": d + shift}


def truth(events):
    return np.exp(0.4 * np.log(events["pt"]) / 0.6 - 0.4**2 / 2)


@cache
def samples(seed=0):
    """The data hold a background that their sidebands subtract."""
    rng = np.random.default_rng(seed)
    parts = draw(6000, rng, 0.4), draw(3000, rng, -0.5)
    return {
        "simulation": draw(6000, rng),
        "data": {name: np.concatenate([part[name] for part in parts]) for name in parts[0]},
        "simulation_weight": rng.uniform(50, 150, 6000),
        "data_weight": np.repeat([1, 1, -0.5], [6000, 1000, 2000]),
    }


@cache
def fitted():
    return reweight.fit(**samples(), variables=["pt", "eta"])


def test_the_weights_are_the_true_ones_and_have_mean_one():
    own = fitted()(samples()["simulation"]).weight
    assert np.average(own, weights=samples()["simulation_weight"]) == pytest.approx(1)
    events = draw(5000, np.random.default_rng(9))
    found = fitted()(events, variations=True)
    # About 2,000 effective events measure some five parameters.
    assert np.mean(np.abs(found.weight - truth(events))) < 1.5 * np.sqrt(5 / 2000)
    assert np.sqrt(np.mean(((found.weight - truth(events)) / found.error) ** 2)) < 2
    shifts = np.linalg.norm(found.variations - found.weight[:, None], axis=1)
    assert np.median(shifts / found.error) == pytest.approx(1, abs=0.1)


def test_every_event_gets_a_weight_and_a_status():
    found = fitted()({"pt": np.array([1, np.nan, -999, 1e6]), "eta": np.zeros(4)})
    assert found.status.tolist() == [0, Status.BAD_VALUE, Status.BAD_VALUE, Status.OUTSIDE]
    assert found.weight[1:3].tolist() == [1, 1]
    assert 1 < found.weight[3] <= fitted().summary()["largest_weight"]
    assert np.all(found.error[1:] >= found.weight[1:])


def test_validation_on_the_fits_samples_and_on_new_ones():
    for seed in (1, 0):
        found = reweight.validate(fitted(), **samples(seed), spectators=["p", "ghost"])
        assert found.passed
        assert found.cross_fitted == (seed == 0)
        pt, (p, ghost) = found.variables[0], found.spectators
        assert max(pt.before.p_value, p.before.p_value, ghost.after.p_value) < 1e-6
        assert min(pt.after.p_value, p.after.p_value) > 1e-3
        assert found.warnings() == ["Spectators that still differ: ghost."]
        # The mean square of a log-normal weight is exp(σ²).
        kept = found.spread.effective_after / found.spread.effective_before
        assert kept == pytest.approx(np.exp(-(0.4**2)), abs=0.05)
    json.dumps(found.summary(), allow_nan=False)
    swapped = {"simulation": samples(1)["simulation"], "data": samples(2)["simulation"]}
    assert not reweight.validate(fitted(), **swapped).passed


def test_data_that_the_simulation_does_not_cover_are_reported():
    """A tenth of the data lie beyond its range, and a tenth in a gap within it."""
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 0.8, 4000)
    given = {"x": x + 0.1 * (x > 0.4)}, {"x": rng.random(4000)}
    reweighter = reweight.fit(*given, variables=["x"])
    found = reweighter({"x": np.array([0.2, 0.45, 0.7, 0.95])})
    assert found.status.tolist() == [Status.GOOD, Status.THIN, Status.GOOD, Status.OUTSIDE]
    assert found.weight[[0, 2]] == pytest.approx(1, abs=0.12)
    assert found.weight.max() <= np.sqrt(4000) * reweighter.scale
    validation = reweight.validate(reweighter, *given)
    assert validation.coverage.uncovered.share == pytest.approx(0.2, abs=0.03)
    places = sorted(gap.where for gap in validation.coverage.gaps if gap.share > 0.05)
    assert places[0].startswith("above the simulation's highest x, 0.")
    assert places[1].startswith("where the simulation is thin, mostly at 0.4")

    page = plot.render_report("", [plot.reweighting_section(reweighter, validation)]).html
    assert page.count("<img") == 3
    assert "of the data lie above" in page


def test_a_saved_reweighter_gives_the_same_weights(tmp_path):
    fitted().save(path := tmp_path / "model.json")
    events = samples(1)["simulation"]
    assert np.array_equal(reweight.load(path)(events).weight, fitted()(events).weight)
    with pytest.raises(InputError, match="hepeff eff fit"):
        eff.load(path)
    fitted().ratio.save(path)
    with pytest.raises(InputError, match="hepeff reweight fit"):
        reweight.load(path)


X = np.linspace(1, 2, 100)


@pytest.mark.parametrize(
    "changes",
    [
        {"data": {"x": 1000 * X}},
        {"data": {"x": 5 + X}},
        {"data": {"y": X}},
        {"data": None},
        {"data": {"x": X[:3]}},
        {"data_weight": -X},
        {"simulation_weight": X[:5]},
        {"simulation": {"x": np.r_[X, np.nan]}},
    ],
)
def test_messages_speak_of_data_and_simulation(changes):
    given = {"simulation": {"x": X}, "data": {"x": X + 0.001}} | changes
    with pytest.raises(InputError, match=r"data|simulation") as error:
        reweight.fit(**given, variables=["x"])
    assert not any(word in str(error.value) for word in ("original", "selected", "efficiency"))
