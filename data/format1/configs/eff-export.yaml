model: models/daughters.json
format: root
output: out.root
bins: {x: "4:0:1"}
original: decays.root:generated
original-units: GeV
original-friend: [extra=decays.root:generated_extra]
original-branch: {keep: extra.good}
units: GeV
original-cut: keep
original-weight: w
original-decay: [K, pi1, pi2]
force: true
