# One tree in GeV and one in MeV. This made models/decay.json.
vars: decay.m12,decay.m23
decay: [K, pi1, pi2]
identical: [[pi1, pi2]]
original: decays.root:generated
original-decay: [K, pi1, pi2]
selected: decays.root:reco
selected-decay: [Kaon, Pion1, Pion2]
selected-units: MeV
method: mlp
no-report: true
output: out
