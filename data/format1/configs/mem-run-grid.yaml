# This made trees/grid.root.
source: ../events/tt_dilep.lhe.gz
hypothesis: tt_dilep
grid: mt=165:181:4
method: integrate
precision: 0.1
smear: 0.15
transfer: normalised-gaussian:0.15
min-jets: 2
jet-pt-min: 35
jet-eta-max: 2.4
lepton-pt-min: 15
lepton-eta-max: 2.4
entries: 0:60
output: out.root
