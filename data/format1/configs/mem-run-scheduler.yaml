source: ../events/zh.lhe.gz
hypothesis: zh
output: out.root
scheduler: inproc://cluster/1/1
dry-run: true
