output: out
style: LHCb
label: LHCb simulation
tex: false
plots: [png]
seed: 3
jobs: 1
force: false
quiet: true
