model: models/decay.json
source: [decays.root:reco]
friend: [decays.root:reco_extra]
branch: {twice: 2 * x}
units: MeV
decay: [Kaon, Pion1, Pion2]
variations: true
output: out.root
keep: [event, "D_*"]
entries: 10:30
jobs: 1
scheduler:
force: true
dry-run: false
quiet: true
