source: trees/grid.root
output: out
hypothesis: tt_dilep
weight: w
cross-sections: 1.25,1.12,1.0,0.89,0.8
separation: 0.4
friend: [same=trees/grid.root]
branch: {w: "1"}
units: GeV
style: CMS
label: Simulation
tex: false
plots: [png]
force: true
quiet: true
