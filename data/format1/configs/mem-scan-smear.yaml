signal: ../events/wh.lhe.gz
background: ../events/wbb.lhe.gz
hypothesis: wh,wbb
smear: 0.15
optimizer: LN_SBPLX
budget: 50
size: 2
output: out
