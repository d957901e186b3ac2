# Dileptonic ttH against ttbb, on a tree with NanoAOD's names:
#   hepeff mem run 'nano/*.root:Events' --config cms_nanoaod.yaml -o mem.root
hypothesis: [tth, ttbb]
# For central NanoAOD, name a tagger and its working point: Jet_btagDeepFlavB > 0.3
btag: Jet_btag > 0.5
min-jets: 4
min-btags: 3
keep: [genWeight, MET_pt]
