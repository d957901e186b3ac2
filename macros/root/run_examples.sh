#!/bin/bash
# Makes outputs with hepeff and uses them in ROOT: hadd, AddFriend and Draw, and RDataFrame.
# Needs hepeff, root and hadd on the PATH.
#
#   macros/root/run_examples.sh EMPTY_FOLDER
set -euo pipefail
macros=$(cd "$(dirname "$0")" && pwd)
reco=$macros/../../data/events/tth_reco.root
mkdir -p "$1"
cd "$1"

hepeff generate d0 -n 5000 -o d0 -q
hepeff eff fit --original d0/original.root --selected d0/selected.root \
    --vars m12,m23,m34,m123,m234 --no-report -o fit -q
hepeff eff apply fit/model.json d0/selected.root -o eff.root -q
hepeff eff export fit/model.json --format cpp -o efficiency.hpp
hepeff mem run "$reco" --hypothesis tth --hypothesis ttbb -o mem.root -q

# hadd joins shards in the order given, empty ones too. Unlike `hepeff merge`, it checks nothing.
shard=0
for entries in 0:0 0:2000 2000:2000 2000:; do
    hepeff eff apply fit/model.json d0/selected.root --entries $entries -o "shard$shard.root" -q
    shard=$((shard + 1))
done
hadd joined.root shard?.root

draw() { root -l -b -q "$macros/draw_with_friend.C($1)"; }
# These two print the same sum of weights, which is also RDataFrame's corrected yield.
draw '"d0/selected.root", "events", "eff.root", "eff", "m12", "hepeff.weight", "eff.png"'
draw '"d0/selected.root", "events", "joined.root", "eff", "m12", "hepeff.weight", "joined.png"'
ROOT_INCLUDE_PATH=. root -l -b -q "$macros/rdataframe_with_header.C(\"d0/selected.root\", \"eff.root\")"
draw "\"$reco\", \"Events\", \"mem.root\", \"mem\", \"llr\", \
      \"event==hepeff.event && tth_status==0 && ttbb_status==0\", \"llr.png\""
