# The confidence paper's protocol, with a random control for each band and a search over σ. It needs a GPU.
# For DS1, DS2 and test from separate sets, list them under `sources` with `part: base`, `pool` and `test`.
name: confidence
datasets:
  - {name: fights, path: data/fights/manifest.csv, positive: fight}
architectures: [densenet121.tv_in1k, mobilenetv2_100, vit_base_patch16_224]
selectors: [safe, border, average, pool, base]
sigma: [0.25]
balancers: [rus]  # keeps each subset class-balanced
seeds: [0, 1, 2, 3, 4, 5]
frames: {size: 224}
training:
  epochs: 100
  learning_rate: 1e-3
  dropout: 0.3
  early_stopping: 10
  plateau_patience: 5
  augment: {rotation: 15, horizontal_scale: 0.1, brightness: 0.2, flip: true}
search:
  parameters: {sigma: [0, 0.5]}
  trials: 12
