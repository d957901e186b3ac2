shards: [shards/mem_1.root, shards/mem_0.root]
output: out.root
entries: 0:8
force: true
dry-run: false
