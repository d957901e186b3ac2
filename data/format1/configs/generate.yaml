case: d0
events: 50
output: out
seed: 3
force: true
quiet: true
