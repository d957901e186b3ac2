signal: ../events/tth_reco.root
signal-units: GeV
signal-friend: [old=trees/tth.root]
signal-branch: {w: genWeight}
background: ../events/ttbb_reco.root
background-units: GeV
background-friend: [old=trees/ttbb.root]
background-branch: {w: genWeight}
units: GeV
output: out
optimizer: [LN_SBPLX]
size: 6
hypothesis: [light=tt_dilep, heavy=tt_dilep]
parameter: {heavy.mt: 180}
alpha-s: 0.12
scale: 173
pdf: NNPDF23_lo_as_0130_qed
sqrt-s: 13000
seed: 3
transfer: delphes-cms
precision: 0.1
budget: 50
recoil: met
met-resolution: 20
btag: Jet_btag > 0.5
jet-id: Jet_pt > 0
electron-id: 1
muon-id: Muon_pt > 5
jet-pt-min: 25
jet-eta-max: 2.4
lepton-pt-min: 15
lepton-eta-max: 2.4
photon-pt-min: 25
photon-eta-max: 2.4
overlap: 0.3
cut: w > 0
min-jets: 2
min-btags: 2
signal-cross-section: 13
background-cross-section: 700
signal-efficiency: 0.03
background-efficiency: 0.02
luminosity: 138
layout: [met=MET]
style: CMS
label: Simulation
tex: false
plots: [png]
jobs: 1
force: true
quiet: true
