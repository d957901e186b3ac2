from dataclasses import replace

import awkward as ak
import numpy as np
import pytest

from hepeff.errors import InputError
from hepeff.mem.transfer.fit import fit_transfer
from hepeff.mem.transfer.gaussians import NormalisedGaussian
from hepeff.mem.transfer.loading import load_transfer
from hepeff.mem.transfer.matching import MatchedJets, match_jets


def simulate(count, b_share=0.5, threshold=25.0):
    """Wide b jets and narrow light jets, of which an ntuple keeps those above a threshold."""
    rng = np.random.default_rng(3)
    eta, is_b = rng.uniform(-2.4, 2.4, count), rng.random(count) < b_share
    true = (20 + rng.exponential(40, count)) * np.cosh(eta)
    observed = np.where(
        is_b,
        load_transfer("delphes-cms").rvs(true, eta, True, rng),
        NormalisedGaussian(0.1).rvs(true, eta, False, rng),
    )
    jets = MatchedJets(observed, true, observed / np.cosh(eta), eta, is_b)
    return jets[jets.pt_obs > threshold]


@pytest.mark.parametrize(
    ("is_b", "truth"), [(True, "delphes-cms"), (False, "normalised-gaussian:0.1")]
)
def test_fit_recovers_the_response_also_below_the_threshold(is_b, truth):
    fitted = fit_transfer(simulate(30000), pt_min=25)
    for pt, eta in [(30, 0.5), (60, 2.0), (150, 0.5)]:
        true = pt * np.cosh(eta)
        observed = true * np.linspace(0.3, 2, 50)
        expected = load_transfer(truth).cdf(observed, true, eta, is_b)
        assert fitted.cdf(observed, true, eta, is_b) == pytest.approx(expected, abs=0.04)


def test_a_missing_flavour_takes_the_other_and_says_so():
    fitted = fit_transfer(simulate(1500, b_share=1), eta_edges=())
    assert [row["fitted_to"] for row in fitted.provenance["bins"]] == ["b"] * 4
    assert fitted.logpdf(40, 50, 0, False) == fitted.logpdf(40, 50, 0, True)


def test_too_few_jets_are_refused():
    with pytest.raises(InputError, match="the fit needs 200"):
        fit_transfer(simulate(100))
    with pytest.raises(InputError, match=r"\|eta\| = 2.39 .* fewer bins"):
        fit_transfer(simulate(2000), eta_edges=[2.39])


def test_a_fit_below_the_ntuples_own_cut_is_refused():
    with pytest.raises(InputError, match="cut at a jet pT of 25"):
        fit_transfer(simulate(3000, b_share=1), eta_edges=(), pt_min=10)
    assert fit_transfer(simulate(3000, b_share=1, threshold=0), eta_edges=(), pt_min=0).name


def test_the_steps_of_a_rounded_pt_are_not_taken_for_a_cut():
    jets = simulate(400_000, b_share=1, threshold=32)
    # NanoAOD keeps ten bits of a jet's pT, which makes steps of 1/32 GeV here.
    jets = replace(jets, pt_obs=np.round(jets.pt_obs * 32) / 32)
    fitted, truth = fit_transfer(jets, eta_edges=(), pt_min=33), load_transfer("delphes-cms")
    assert fitted.cdf(55, 60, 0.5, True) == pytest.approx(truth.cdf(55, 60, 0.5, True), abs=0.04)


def test_matching_by_distance_takes_only_unambiguous_pairs():
    def objects(*rows):
        return [{"pt": pt, "eta": 0.0, "phi": phi, "mass": 0.0, "pdgId": i} for pt, phi, i in rows]

    jets = ak.Array(
        [
            objects((41, 0, 0), (52, 1, 0), (63, 2, 0), (9, 2.1, 0), (7, 3, 0)),
            [],
            objects((5, 0, 0)),
        ]
    )
    partons = ak.Array(
        [
            objects((40, 0.1, -5), (50, 0.9, 1), (55, 1.1, 21), (60, 2, 5), (8, 3, 11)),
            objects((5, 0, 1)),
            [],
        ]
    )
    matched = match_jets(jets, partons)
    assert [*matched.e_obs, *matched.e_true, *matched.is_b] == pytest.approx([41, 40, True])
    by_index = match_jets(jets, partons, index=ak.Array([[-1, 2, -1, -1, 4], [], [-1]]))
    assert [*by_index.e_obs, *by_index.e_true, *by_index.is_b] == pytest.approx([52, 55, False])
    with pytest.raises(InputError, match="beyond the partons"):
        match_jets(jets, partons, index=ak.Array([[-1, 5, -1, -1, 4], [], [-1]]))
