import matplotlib as mpl
import numpy as np
import pytest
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
    given, neighbour = figure.subplots(1, 2)
    main, ratio, pull = plot.plot_closure(closure.projections[0], ax=given)
    assert main is given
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
    assert ax.patches[-1].get_data().values == pytest.approx(truth(x), abs=0.05)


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


def test_only_hepeffs_own_names_get_symbols_and_units():
    assert plot.axis_label("decay.q2", "MeV") == "$q^2$ [MeV$^2$]"
    assert plot.axis_label("m123", "GeV") == "$m_{123}$ [GeV]"
    assert plot.axis_label("mass", "GeV") == "mass"
