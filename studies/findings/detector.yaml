# The frozen candidates for a detector, with every clip tested once.
name: detector
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
views: [motion]
architectures: [resnet18.tv_in1k, {linear: {frozen: resnet18.tv_in1k, c: 0.003}}]
split: {folds: 5}
frames: {size: 96, per_clip: 10}
training: {epochs: 3, augment: {rotation: 10, scale: 0.2, brightness: 0.4}}
report: {metric: clip_g_mean}
