# studies/confidence.yaml at a size for two cores.
name: confidence
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
architectures:
  - densenet121.tv_in1k
  - mobilenetv2_100
  - {vit_tiny_patch16_224: {training: {learning_rate: 1e-4}}}
selectors: [safe, border, average, pool, base]
balancers: [rus]
views: [motion]
seeds: [0, 1, 2]
frames: {size: 64, per_clip: 5}
training: {epochs: 5, learning_rate: 1e-3, dropout: 0.3, early_stopping: 2, plateau_patience: 1, augment: true}
resources: {keep_weights: false}
