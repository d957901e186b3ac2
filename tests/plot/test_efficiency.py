import matplotlib as mpl
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

from hepeff import eff, plot

NAME = r"Sum$(a<b)$\nosuch"


def truth(x):
    return 0.2 + 0.6 * x


@pytest.fixture(scope="module")
def closure():
    rng = np.random.default_rng(3)
    events = {NAME: rng.random(20_000), "count": rng.integers(0, 3, 20_000)}
    passed = rng.random(20_000) < truth(events[NAME])
    model = eff.fit(events, passed=passed, variables=list(events), method="legendre")
    return eff.closure(model, events, passed=passed)


def test_closure_splits_one_subplot_into_distributions_ratio_and_pulls(closure):
    figure = Figure()
    own, neighbour = figure.subplots(1, 2)
    main, ratio, pull = plot.plot_closure(closure.projections[0], ax=own)
    assert main is own
    assert pull.get_position().y1 <= ratio.get_position().y0 + 1e-9
    assert pull.get_position().x1 < neighbour.get_position().x0
    assert ratio.containers[0].lines[0].get_ydata() == pytest.approx(1, abs=0.25)
    assert np.array_equal(pull.patches[-1].get_data().values, closure.projections[0].pulls.values())


def test_the_efficiency_is_drawn_on_its_absolute_scale(closure):
    ax = plot.plot_efficiency(closure.projections[0], 0.5, binomial=True, ax=Figure().subplots())
    x, counted = ax.containers[0].lines[0].get_data()
    bars = np.array(ax.containers[0].lines[2][0].get_segments())[:, :, 1]
    binomial = np.sqrt(counted * (1 - counted) / closure.projections[0].original.values())
    assert np.ptp(bars, axis=1) / 2 == pytest.approx(binomial, rel=0.05)
    assert counted == pytest.approx(truth(x), abs=0.12)
    assert ax.lines[0].get_ydata() == pytest.approx(truth(x), abs=0.05)


@pytest.mark.parametrize("style", ["LHCb", "ATLAS"])
def test_every_plot_draws_with_an_awkward_name_and_leaves_no_trace(closure, style):
    def draw(figure):
        axes = figure.subplots(1, 4)
        plot.plot_closure(closure.projections[1], ax=axes[0], others={NAME: closure.projections[1]})
        plot.plot_score(closure, ax=axes[1])
        plot.plot_score_efficiency(closure, ax=axes[2])
        plot.plot_regions(closure, ax=axes[3])

    before = mpl.rcParams.copy()
    assert plot.Style(style).render(draw, (5, 1.2))[0].startswith(b"\x89PNG")
    assert dict.__eq__(mpl.rcParams, before)


@pytest.mark.parametrize("weighted", [False, True])
def test_a_point_of_the_ratio_is_as_many_bars_from_one_as_its_pull_says(weighted):
    rng = np.random.default_rng(0)
    original, selected = {"x": rng.random(20_000)}, {"x": rng.random(20_000) ** 0.9}
    model = eff.fit(original, {"x": rng.random(20_000)}, variables=["x"], method="legendre")
    weight = rng.lognormal(0, 0.5, 20_000) if weighted else None
    (comparison,) = eff.closure(model, original, selected, selected_weight=weight).projections
    _, ratio, pull = plot.plot_closure(comparison, ax=Figure().subplots())
    points, _, (bars,) = ratio.containers[0].lines
    half = np.ptp(np.array(bars.get_segments())[:, :, 1], axis=1) / 2
    pulls = pull.patches[-1].get_data().values
    assert np.abs(pulls).max() > 3
    # The skewness of a sum of 500 weights, below 0.1, moves a pull z by about 0.1 z² / 6.
    assert (points.get_ydata() - 1) / half == pytest.approx(pulls, rel=0.1, abs=0.05)


def test_the_curve_is_the_model_under_the_weights_of_the_original_events():
    """With ε = 0.2 + 0.3 x + 0.3 y and the weight y, the mean of y is 2/3 and not 1/2."""
    rng = np.random.default_rng(1)
    x, y = rng.random((2, 40_000))
    is_vetoed = np.abs(x - 0.5) < 0.05
    sample = {
        "passed": (rng.random(40_000) < 0.2 + 0.3 * (x + y)) & ~is_vetoed,
        "original_weight": y,
    }
    events, veto = {"x": x, "y": y}, "abs(x - 0.5) < 0.05"
    model = eff.fit(events, **sample, variables=["x", "y"], vetoes=[veto], method="legendre")
    closure = eff.closure(model, events, **sample, regions=eff.slices("y", [0, 0.5, 1]))
    for region, mean_y in {"": 2 / 3, "0 <= y < 0.5": 1 / 3}.items():
        ax = plot.plot_projection(closure, "x", region=region, ax=Figure().subplots())
        at, curve = ax.lines[0].get_data()
        outside = np.abs(at - 0.5) > 0.06
        assert curve[outside] == pytest.approx(0.2 + 0.3 * (at[outside] + mean_y), abs=0.03)
        assert np.isnan(curve[np.abs(at - 0.5) < 0.04]).all()
        assert np.nanmax(np.abs(np.diff(curve, 2))) < 1e-3
        at, counted = ax.containers[0].lines[0].get_data()
        assert np.nanmean(counted - 0.3 * at) == pytest.approx(0.2 + 0.3 * mean_y, abs=0.015)


def test_maps_cover_every_pair_without_speckles_and_keep_to_phase_space():
    rng = np.random.default_rng(2)
    x, y, z = rng.random((3, 60_000))
    events = {name: values[x + y < 1] for name, values in {"z": z, "x": x, "y": y}.items()}
    passed = rng.random(len(events["x"])) < 0.1 + 0.5 * events["x"] + 0.3 * events["z"] ** 4
    model = eff.fit(events, passed=passed, variables=list(events), method="legendre")
    maps = plot.pair_maps(eff.closure(model, events, passed=passed))
    by_pair = {"".join(cells.variable for cells in each.cells): each for each in maps}
    assert list(by_pair) == ["zx", "xy", "zy"]
    triangle = by_pair["xy"]
    at_x, at_y = np.meshgrid(*(cells.edges[1:] for cells in triangle.cells), indexing="ij")
    assert np.isfinite(triangle.eff[at_x + at_y < 0.95]).all()
    assert np.isnan(triangle.eff[at_x + at_y > 1.1]).all()
    # Plain means of a cell's 15 events would scatter by 0.02, from z alone.
    assert np.nanstd(np.diff(triangle.eff, axis=1)) < 0.005


def test_bins_change_what_is_shown_and_not_the_verdict():
    rng = np.random.default_rng(4)
    events = {"pt": rng.exponential(5, 5000), "year": rng.choice([2011, 2012, 2018], 5000)}
    passed = rng.random(5000) < 0.5
    model = eff.fit(events, passed=passed, variables=list(events), method="legendre")
    usual, own = (
        eff.closure(model, events, passed=passed, bins=b) for b in ({}, {"pt": [1, 2, 8]})
    )
    assert own.p_value == usual.p_value
    counts, _ = np.histogram(events["pt"], [1, 2, 8])
    assert own.projections[0].original.values() == pytest.approx(counts)

    axis = plot.Axis(log_x=True, log_y=True)
    main, _, pull = plot.plot_closure(own.projections[0], ax=Figure().subplots(), label=axis)
    assert (main.get_yscale(), pull.get_xscale(), pull.get_xlim()) == ("log", "log", (1, 8))
    axis = plot.Axis(names={2018: "Run 2"})
    _, _, pull = plot.plot_closure(own.projections[1], ax=Figure().subplots(), label=axis)
    assert [text.get_text() for text in pull.get_xticklabels()] == ["2011", "2012", "Run 2"]


@pytest.mark.parametrize(
    ("name", "options", "label"),
    [
        ("decay.q2", {"unit": "MeV"}, "$q^2$ [MeV$^2$]"),
        ("m123", {"unit": "GeV", "daughters": ["K", "pi", "pi"]}, "$m_{123}$ [GeV]"),
        ("decay.m13", {"daughters": ["K", "pi", "mum"]}, r"$m(K \mu^-)$"),
        ("D0_IPCHI2_OWNPV", {"unit": "GeV"}, r"$\chi^2_\mathrm{IP}(D^0)$"),
        ("Jet_pt", {"unit": "GeV", "power": 1}, r"$p_\mathrm{T}(\mathrm{Jet})$ [GeV]"),
        ("mass", {"unit": "GeV"}, "mass"),
    ],
)
def test_labels(name, options, label):
    assert plot.axis_label(name, **options) == label


@given(st.from_regex(r"\w{1,6}_(PT|eta|M)|m\(\w{1,3} \w{1,3}\)|.{0,8}", fullmatch=True))
@settings(max_examples=30, derandomize=True, deadline=None)
def test_any_branch_gets_a_label_that_can_be_drawn(name):
    label = plot.axis_label(name)
    assert label == name.replace("$", r"\$") or plot.Style(tex=True).text(label)
