signal: trees/tth.root
signal-units: GeV
signal-friend: [../events/tth_reco.root]
signal-branch: {w: genWeight}
background: trees/ttbb.root
background-units: GeV
background-friend: [../events/ttbb_reco.root]
background-branch: {w: genWeight}
units: GeV
output: out
hypotheses: [up_tth, up_ttbb]
legend: [ttH, ttbb]
cut: MET_pt > 5
weight: w
signal-cross-section: 13
background-cross-section: 700
signal-efficiency: 0.03
background-efficiency: 0.02
luminosity: 138
trees: false
seed: 3
style: CMS
label: Simulation
tex: false
plots: [png]
force: true
