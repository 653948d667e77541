# The classical balancers on the fights, at a size that shows the people.
name: classical
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
balance_percent: [5, 25]
balancers: [none, ros, rus, near_miss, tomek, enn, oss, smote, augment]
architectures: [resnet18.tv_in1k]
views: [motion]
seeds: [0, 1]
frames: {size: 112, per_clip: 5}
