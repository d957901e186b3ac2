model: models/passed.json
original: decays.root:generated
passed: passed && y < 0.9
no-report: true
output: out
