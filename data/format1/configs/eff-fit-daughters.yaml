# With --method mlp it made models/daughters.json.
vars: [decay.m12, x]
daughters: [K, pi1, pi2]
original: decays.root:generated
passed: passed
method: legendre
no-report: true
output: out
