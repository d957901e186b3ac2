"""Decays with their daughters' momenta in the laboratory, and a true efficiency by brute force.

The laboratory stage was tuned on the paper's D0 and on the experiments in `TUNED`. Those in
`UNSEEN` were written after its last change, and only scored.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import laboratory_selections as cuts
from laboratory_simulation import Experiment

from hepeff.samples.decays import KAON, MUON, PION, B0ToKstarMuMu

PROTON = 0.938272

B_KPIPI = Experiment(5.28, {"K": KAON, "pi1": PION, "pi2": PION}, cuts.charmless, 2.0)
D_KKPIPI = Experiment(
    1.865, {"K1": KAON, "K2": KAON, "pi1": PION, "pi2": PION}, cuts.charm, 3.0, 3.0
)
B_KMUMU = Experiment(
    5.28, {"mup": MUON, "mum": MUON, "K": KAON}, cuts.central_dimuon, 8.0, 9.0, (-2.5, 2.5)
)

B_KSTARMUMU = Experiment(
    5.27966,
    {"K": KAON, "pi": PION, "mup": MUON, "mum": MUON},
    cuts.k_star_mu_mu,
    4.0,
    7.5,
    decays=B0ToKstarMuMu().at_rest,
)
B_IDENTIFIED = replace(
    B_KSTARMUMU, selected=cuts.k_star_mu_mu_identified, least_pt=0.0, unit=1000.0
)
BS_CENTRAL = Experiment(
    5.367,
    {"mup": MUON, "mum": MUON, "K1": KAON, "K2": KAON},
    cuts.central_four_tracks,
    9.0,
    9.0,
    (-2.6, 2.6),
)
LC_PKPI = Experiment(2.286, {"p": PROTON, "K": KAON, "pi": PION}, cuts.baryon, 2.0, 3.2)
B_5 = Experiment(
    5.28,
    {"K": KAON} | {f"pi{i}": PION for i in range(1, 5)},
    cuts.many_tracks,
    3.0,
    identical=(("pi1", "pi2"), ("pi3", "pi4")),
)
B_6 = replace(B_5, daughters=B_5.daughters | {"K2": KAON})
D_FACTORY = Experiment(
    1.87, {"K": KAON, "pi1": PION, "pi2": PION}, cuts.b_factory, 1.0, 3.0, (-0.7, 1.2)
)
CHARMONIA = partial(cuts.veto, windows=[(2, 3, 2.83, 3.32), (2, 3, 3.54, 3.87)])
D_4 = replace(D_KKPIPI, selected=cuts.stripping, least_pt=2.5)
LB_4 = Experiment(
    5.62, {"p": PROTON, "K": KAON, "mup": MUON, "mum": MUON}, cuts.pentaquark_search, 1.0
)
B_KKK = Experiment(
    5.28, dict.fromkeys(["K1", "K2", "K3"], KAON), cuts.three_kaons, 1.0, identical=(("K1", "K2"),)
)
B_BARREL = replace(
    B_KSTARMUMU, selected=cuts.central_displaced, least_pt=9.0, scale=9.0, rapidity=(-2.4, 2.4)
)
B_LEPTONS = replace(B_KSTARMUMU, selected=cuts.electrons, least_pt=2.0, unit=1000.0)
DS_5 = Experiment(
    1.968,
    {"K1": KAON, "K2": KAON, "pi1": PION, "pi2": PION, "pi3": PION},
    cuts.charm,
    4.0,
    3.5,
    identical=(("pi1", "pi2"),),
)
B_RARE = replace(B_KSTARMUMU, selected=cuts.rare_decay, least_pt=1.0, unit=1000.0)
D_PROMPT = Experiment(
    1.87,
    {"K": KAON, "pi1": PION, "pi2": PION},
    cuts.prompt_charm,
    2.5,
    3.0,
    identical=(("pi1", "pi2"),),
)

TUNED = {
    "b_kpipi": (B_KPIPI, 30_000),
    "b_kpipi_veto": (
        replace(B_KPIPI, kept=partial(cuts.veto, windows=[(0, 1, 1.8, 1.93)])),
        30_000,
    ),
    "d_kkpipi_cut": (replace(D_KKPIPI, generated=cuts.tight_generator), 20_000),
    "d_kkpipi_polarised": (replace(D_KKPIPI, generated=cuts.aligned), 20_000),
    "d_kkpipi_pt": (replace(D_KKPIPI, pt_is_variable=True), 20_000),
    "b_kmumu_central": (B_KMUMU, 30_000),
    "kstarmumu": (B_KSTARMUMU, 100_000),
    "kstarmumu_pid": (B_IDENTIFIED, 30_000),
    "bs_central": (BS_CENTRAL, 30_000),
    "lc_pkpi": (LC_PKPI, 20_000),
    "five_body": (B_5, 30_000),
    "six_body": (B_6, 30_000),
    "b_factory": (replace(D_FACTORY, identical=(("pi1", "pi2"),)), 20_000),
    "kstarmumu_cut": (replace(B_IDENTIFIED, generated=cuts.forward), 30_000),
    "five_body_cut": (replace(B_5, generated=cuts.tight_generator), 30_000),
    "kstarmumu_veto": (replace(B_IDENTIFIED, kept=CHARMONIA), 30_000),
    "lc_pkpi_veto": (
        replace(LC_PKPI, kept=partial(cuts.veto, windows=[(1, 2, 0.87, 0.92)])),
        20_000,
    ),
    "lc_pkpi_polarised": (replace(LC_PKPI, generated=cuts.aligned), 20_000),
    "d_displaced": (D_4, 30_000),
    "kstarmumu_chain": (B_RARE, 30_000),
    "kstarmumu_tuple": (
        replace(
            B_RARE, generated=cuts.forward, resolution=0.005, weight=lambda pt: (1 + pt / 5) ** -0.7
        ),
        30_000,
    ),
    "kstarmumu_factory": (
        replace(B_KSTARMUMU, selected=cuts.at_threshold, parents=cuts.from_upsilon),
        20_000,
    ),
    "d_prompt": (D_PROMPT, 30_000),
    "d_kkpipi_true": (replace(D_KKPIPI, selected=cuts.measured_otherwise), 20_000),
    "d_displaced_cut": (replace(D_4, generated=cuts.tight_generator), 30_000),
    "kstarll": (B_LEPTONS, 40_000),
    "kstarmumu_barrel": (B_BARREL, 30_000),
    "lb_pkmumu": (LB_4, 50_000),
    "b_kkk": (B_KKK, 20_000),
    "ds_five_body": (DS_5, 20_000),
    "kstarll_cut": (replace(B_LEPTONS, generated=cuts.tight_generator), 30_000),
    "lb_pkmumu_veto": (replace(LB_4, kept=CHARMONIA), 30_000),
    "b_kkk_veto": (
        replace(B_KKK, kept=partial(cuts.veto, windows=[(0, 2, 1.8, 1.93), (1, 2, 1.8, 1.93)])),
        20_000,
    ),
    "lb_pkmumu_polarised": (replace(LB_4, generated=cuts.aligned), 20_000),
}

MUONS, KAONS = {"mup": MUON, "mum": MUON}, {"K1": KAON, "K2": KAON}
B_PAIRS = replace(B_KSTARMUMU, selected=cuts.two_track_trigger, least_pt=0.5, scale=6.0)
BS_PARKED = Experiment(
    5.367, MUONS | KAONS, cuts.parked_muon, 10.0, 10.0, (-1.8, 1.8), cuts.muon_filter
)
D_NEUTRAL = {"K": KAON, "pi1": PION, "pi2": PION, "pi0": 0.134977}
XIC = Experiment(2.468, {"p": PROTON, "K": KAON, "pi": PION}, cuts.charm_baryon, 3.0, 3.8)
B_KPIPIMUMU = MUONS | {"K": KAON, "pi1": PION, "pi2": PION}
UNSEEN = {
    "kstarmumu_pairs": (replace(B_PAIRS, unit=1000.0, resolution=0.004), 30_000),
    "bs_parked": (BS_PARKED, 20_000),
    "d_neutral": (
        Experiment(
            1.87,
            D_NEUTRAL,
            cuts.continuum_charm,
            1.5,
            3.5,
            (-0.6, 1.1),
            identical=(("pi1", "pi2"),),
        ),
        20_000,
    ),
    "xic_veto": (replace(XIC, kept=partial(cuts.veto, windows=[(1, 2, 0.86, 0.93)])), 25_000),
    "b_kpipimumu": (Experiment(5.28, B_KPIPIMUMU, cuts.five_tracks, 1.5), 20_000),
}
CASES = {name: partial(made.case, size) for name, (made, size) in (TUNED | UNSEEN).items()}
