source: ../events/tth_reco.root:Events
hypothesis: [tt=tt_dilep]
parameter: {tt: {mt: 172.5}, mb: 4.8}
alpha-s: 0.12
scale: 173
pdf: NNPDF23_lo_as_0130_qed
sqrt-s: 13000
seed: 3
method: maximise
optimizer: GN_DIRECT_L
transfer: transfer.json
precision: 0.1
budget: 100
recoil: met
met-resolution: 20
grid: wt=1.4,1.6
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
cut: hard
min-jets: 2
min-btags: 2
jet-variation: {up: 1.03}
friend: [old=trees/tth.root]
branch: {hard: MET_pt > 20}
units: GeV
layout: {jets: {pt: 1.01 * Jet_pt}}
output: out.root
keep: [genWeight, "MET_*"]
entries: 7:15
jobs: 1
scheduler:
force: true
dry-run: false
quiet: true
