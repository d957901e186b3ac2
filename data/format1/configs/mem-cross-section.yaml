hypothesis: ["zh=p p > z h, z > mu+ mu-, h > b b~"]
parameter: {zh.mh: 126}
alpha-s: 0.12
scale: 125
pdf: NNPDF23_lo_as_0130_qed
sqrt-s: 13000
seed: 3
transfer: transfer.json
precision: 0.02
grid: mz=91,92
jet-pt-min: 25
jet-eta-max: 2.4
lepton-pt-min: 15
lepton-eta-max: 2.4
photon-pt-min: 25
photon-eta-max: 2.4
overlap: 0.3
jet-separation: 0.5
lepton-separation: 0.1
lepton-mass-min: 20
widths: 10
rapidity: true
json: true
quiet: true
