source: ../events/tth_reco.root
friend: [trees/tth.root]
cut: tth_status != 1
eta-edges: 0.9
output: out
