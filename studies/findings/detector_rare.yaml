# The same candidates at 10% balance.
name: detector_rare
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
balance_percent: 10
balancers: [rus, logit_adjust]
views: [motion]
architectures: [resnet18.tv_in1k, {linear: {frozen: resnet18.tv_in1k, c: 0.003}}]
split: {folds: 5}
frames: {size: 96, per_clip: 10}
training: {epochs: 3, augment: {rotation: 10, scale: 0.2, brightness: 0.4}}
report: {metric: clip_g_mean}
