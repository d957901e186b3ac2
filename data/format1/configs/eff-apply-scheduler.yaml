model: models/mlp.json
source: decays.root:generated
output: out.root
scheduler: inproc://cluster/1/1
dry-run: true
