# How much a split by frame inflates the score, and what motion adds on an honest split.
name: leakage
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
architectures: [resnet18.tv_in1k]
views: [still, motion]
split: {by: [group, frame]}
seeds: [0, 1, 2]
frames: {size: 112, per_clip: 5}
resources: {keep_weights: false}
