import awkward as ak
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hepeff.errors import InputError
from hepeff.kinematics import from_rest_frame, phase_space
from hepeff.mem import (
    MISSING,
    Hypothesis,
    Settings,
    Status,
    Variation,
    fit_kinematics,
    generator_events,
    weigh,
)
from hepeff.mem.engine.roles import Roles
from hepeff.mem.phasespace.topology import Topology

SIZE, W_MASS, B_MASS = 24, 80.419, 4.7
SHARP = Settings(transfer="normalised-gaussian:0.04")
CODES = {
    "+": [5, -11, 12, -5, 1, -2],
    "-": [-5, 11, -12, 5, -1, 2],
    "hadronic": [5, -1, 2, -5, 1, -2],
    "dilepton": [5, -11, 12, -5, 13, -14],
}


def decayed(mother, mass, masses, seed):
    return from_rest_frame(phase_space(mass, masses, SIZE, seed), mother[:, None])


def toy(top=173.0, higgs=None):
    """Momenta (events, legs, 4) of b, W's two, b, W's two, and perhaps two more b quarks."""
    masses = [top, top] + [higgs] * bool(higgs)
    hard, legs = phase_space(1.4 * sum(masses), masses, SIZE, 1), []
    for n in (0, 1):
        b, w = decayed(hard[:, n], top, [B_MASS, W_MASS], 2 + n).swapaxes(0, 1)
        legs += [b[:, None], decayed(w, W_MASS, [0.0, 0.0], 4 + n)]
    return np.hstack(legs + ([decayed(hard[:, 2], higgs, [B_MASS] * 2, 6)] if higgs else []))


def events_of(p, codes):
    fields = {key: p[..., k] for k, key in enumerate(("E", "px", "py", "pz"))}
    particles = ak.from_regular(ak.zip(fields | {"pdgId": np.tile(codes, (len(p), 1))}))
    return generator_events(particles, units="GeV")


def pt(p):
    return np.hypot(p[..., 1], p[..., 2])


def jet_pt(events, index):
    table = np.hypot(*(ak.to_numpy(events.jets[key]) for key in ("px", "py")))
    return np.take_along_axis(table, index, axis=1)


def fitted(events, name, settings=SHARP, **options):
    found = fit_kinematics(events, f"x={name}", settings, **options)
    return {key.removeprefix("x_kin_"): values for key, values in found.items()}


def roles_of(text):
    return [Roles(Topology(each)) for each in Hypothesis.parse(text).processes]


@pytest.mark.parametrize(
    ("text", "jets"),
    [
        ("tt_semilep", "t_had_b t_had_w_j1 t_had_w_j2 t_lep_b"),
        ("ttbb", "b1 b2 t_lep1_b t_lep2_b"),
        ("hh_bbaa", "h_had_b1 h_had_b2"),
        ("x=p p > z z, z > j j, z > b b~", "z_had1_b1 z_had1_b2 z_had2_j1 z_had2_j2"),
        ("x=p p > z h, z > ve ve~, h > l+ vl j j / z a", "h_lep_w_had_j1 h_lep_w_had_j2"),
    ],
)
def test_roles_follow_from_the_string_and_not_from_its_charges(text, jets):
    assert all(sorted(each.jets) == jets.split() for each in roles_of(text))


HADRONIC = roles_of("tt_hadronic")[0]


@given(st.permutations(range(1, 7)), st.booleans(), st.booleans())
def test_twins_are_numbered_by_their_jets_alone(pts, swaps_tops, swaps_quarks):
    measured = np.zeros((2, 6, 4))
    order = np.roll([1, 0, 2, 3, 4, 5] if swaps_quarks else range(6), 3 * swaps_tops)
    measured[:, :, 1] = pts, np.take(pts, order)
    legs = HADRONIC.legs(measured)
    found = {name: np.take_along_axis(measured[:, :, 1], own, 1) for name, own in legs.items()}
    assert all(sorted(first) == sorted(second) for first, second in found.values())
    assert 6 in found["t_had1"][0]
    assert found["t_had2_w_j1"][0] > found["t_had2_w_j2"][0]


@pytest.mark.parametrize("charge", "+-")
def test_the_leptonic_b_is_the_same_branch_for_both_charges(charge):
    p = toy()
    events = events_of(p, CODES[charge])
    fit = fitted(events, "tt_semilep")
    assert np.isclose(jet_pt(events, fit["t_lep_b_jet"])[:, 0], pt(p[:, 0])).mean() > 0.85
    np.testing.assert_allclose(fit["t_lep_w_l_pt"][:, 0], pt(p[:, 1]))
    top = p[:, 3:].sum(axis=1)
    assert np.median(abs(fit["t_had_pt"][:, 0] / pt(top) - 1)) < 0.04
    assert np.median(abs(fit["t_had_eta"][:, 0] - np.arcsinh(top[:, 3] / pt(top)))) < 0.04
    assert np.median(abs(fit["t_had_phi"][:, 0] - np.arctan2(top[:, 2], top[:, 1]))) < 0.04


def test_probabilities_are_the_shares_of_the_integral():
    events, settings = events_of(toy(), CODES["dilepton"]), Settings("integrate")
    fit, plain = fitted(events, "tt_dilep", settings, best=3), weigh(events, "tt_dilep", settings)
    np.testing.assert_allclose(fit["prob"][:, 0], plain["tt_dilep_assignment_prob"])
    np.testing.assert_allclose(fit["prob"][:, :2].sum(axis=1), 1)
    assert (np.diff(fit["prob"]) <= 0).all()
    # Two jets have only two assignments.
    assert (fit["t_lep1_b_jet"][:, 2] == MISSING).all()
    has_two = fit["prob"][:, 1] > 0
    assert (fit["t_lep1_b_jet"][has_two, 0] == fit["t_lep2_b_jet"][has_two, 1]).all()


def test_swapping_two_hadronic_tops_is_no_other_assignment():
    events = events_of(toy(), CODES["hadronic"])
    assert np.median(weigh(events, "x=tt_hadronic", SHARP)["x_assignment_prob"]) < 0.65
    assert np.median(fitted(events, "tt_hadronic")["prob"]) > 0.95


def test_the_likeliest_assignment_may_have_lost_a_jet():
    """A soft quark of the W is taken away, and a jet that fits nothing stands in its place."""
    p = toy()
    p = p[pt(p[:, 5]) < 30]
    events = events_of(p, CODES["+"])
    stray = ak.zip({"px": [[-15.0]], "py": [[20.0]], "pz": [[140.0]], "E": [[142.3]]})
    for field in set(events.jets.fields) - set(stray.fields):
        stray[field] = ak.zeros_like(events.jets[field][:1, :1])
    is_kept = ~np.isclose(np.hypot(events.jets.px, events.jets.py), pt(p[:, 5]))
    events["jets"] = ak.concatenate([events.jets[is_kept], stray[[0] * len(p)]], axis=1)
    settings = Settings(transfer=SHARP.transfer, recoil="met", jet_pt_min=30)
    fit = fitted(events, "tt_semilep", settings)
    assert len(p) >= 4
    assert np.mean((fit["lost"] == 1) & (fit["t_had_w_j2_jet"] == -1)) > 0.7
    assert (fit["t_had_w_j2_pt"] > 0).all()


@pytest.mark.parametrize("mass", [140.0, 210.0])
def test_a_free_top_mass_is_that_of_the_event(mass):
    fit = fitted(events_of(toy(mass), CODES["-"]), "tt_semilep", free="t")
    # The jets are not smeared, so the fit is off by much less than their assumed resolution.
    assert np.median(abs(fit["t_mass"] / mass - 1)) < 0.02
    assert np.median(abs(fit["t_lep_mass"] - fit["t_had_mass"])) < 1.5


@pytest.mark.parametrize("mass", [60.0, 190.0])
def test_a_free_higgs_mass_is_that_of_the_pair(mass):
    fit = fitted(events_of(toy(higgs=mass), CODES["+"] + [5, -5]), "tth_semilep", free="h")
    assert np.median(abs(fit["h_mass"] / mass - 1)) < 0.02
    assert np.median(abs(fit["t_had_mass"] - 173)) < 1.5


def test_an_event_depends_on_no_other_and_a_variation_has_its_own_fit():
    events = events_of(toy(), CODES["+"])
    passes, heavy = np.arange(SIZE) % 2 == 0, {"up": Variation(parameters={"mt": 180})}
    whole = fitted(events, "tt_semilep", best=2)
    half = fitted(events, "tt_semilep", best=2, selected=passes, variations=heavy)
    for name, values in whole.items():
        np.testing.assert_array_equal(half[name][passes], values[passes])
        assert (half[name][~passes] == (Status.NOT_SELECTED if name == "status" else MISSING)).all()
    assert np.median(half["up_x_kin_t_lep_mass"][passes, 0]) == pytest.approx(180, abs=1.5)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tt_semilep", {"best": 0}, "best 1 to 100"),
        ("tt_semilep", {"free": "h"}, "can be free are: t, w"),
        ("zz4l", {}, "needs a jet, a tau or a neutrino"),
        ("p p > z b b~, z > l+ l-; p p > z h, z > l+ l-, h > b b~", {"free": "h"}, "only some"),
    ],
)
def test_what_cannot_be_fitted_is_refused(name, options, message):
    with pytest.raises(InputError, match=message):
        fitted(events_of(toy(), CODES["+"]), name, **options)
