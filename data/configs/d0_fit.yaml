# The efficiency of D0 -> K pi pi pi, on the samples of `hepeff generate d0 -n 50000 -o d0`:
#   hepeff eff fit --config d0_fit.yaml -o fit
original: d0/original.root:events
selected: d0/selected.root:events
vars: [m12, m23, m34, m123, m234]
decay: [K, pi1, pi2, pi3]
identical: [pi1, pi2]
