# LHCb's generator-level and reconstructed tuples, in MeV, which name the daughters differently:
#   hepeff eff fit --config lhcb_tuples.yaml -o fit
units: MeV
original: mc/*.root:MCDecayTreeTuple/MCDecayTree  # Kminus_TRUEP_X, ...
original-decay: [Kminus, piplus, piplus0, piminus]
selected: mc/*.root:Tuple/DecayTree  # K_PX, ...
selected-cut: D0_BKGCAT == 0 && D0_L0HadronDecision_TOS && K_ProbNNk > 0.3
decay: [K, pi1, pi2, pi3]
identical: [pi1, pi2]
vars: [decay.m12, decay.m23, decay.m34, decay.m123, decay.m234]
