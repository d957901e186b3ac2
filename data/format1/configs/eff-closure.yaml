model: models/daughters.json
original: decays.root:generated
original-units: GeV
original-friend: [extra=decays.root:generated_extra]
original-branch: {z: x - y}
original-cut: extra.good
original-weight: w
original-decay: [K, pi1, pi2]
selected: decays.root:reco
selected-units: MeV
selected-friend: [decays.root:reco_extra]
selected-branch: {z: x - y}
units: GeV
selected-cut: good
selected-weight: sim_weight
selected-decay: [Kaon, Pion1, Pion2]
event-id: event
generated: 1100
spectators: [z]
slices: ["x=0,0.5,1"]
region: [low=x<0.5]
axis: [x=$x$]
output: out
style: CMS
label: Simulation
tex: true
plots: png
no-report: false
seed: 3
jobs: 1
force: true
dry-run: false
quiet: true
