# Two trees in MeV with different names. With --method mlp it made models/mev.json.
vars: [mass, pt, x]
original: decays.root:generated
original-units: MeV
original-friend: [extra=decays.root:generated_extra]
original-branch:
  mass: 1000 * m12
  pt: 1000 * sqrt(K_px^2 + K_py^2)
original-cut: extra.good
original-weight: w
selected: [decays.root:reco]
selected-units: MeV
selected_friend: decays.root:reco_extra
selected-branch:
  mass: D_M12
  pt: sqrt(Kaon_PX^2 + Kaon_PY^2)
units: MeV
selected-cut: "!bad && good"
selected-weight: sim_weight
event-id: [event]
generated: 1100
method: legendre
cross-check: [xgboost]
spectators: [y]
slices: {mass: [600, 1000, 1800]}
region: {low: pt < 500}
axis: {mass: "$m_{12}$ [MeV]"}
output: out
style: LHCb
label: LHCb simulation
tex: true
plots: [pdf]
no-report: false
seed: 3
jobs: 1
force: true
dry-run: false
quiet: true
