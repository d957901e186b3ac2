# This made transfer.json.
source: [../events/tth_reco.root, ../events/ttbb_reco.root]
output: out
name: mine
parton-index: Jet_partonIdx
eta-edges: 1.0
pt-min: 25
cut: soft
entries: 0:580
friend:
branch: {soft: MET_pt < 400}
units: GeV
layout: {jets: Jet}
style: CMS
label: Simulation
tex: false
plots: [png]
force: true
