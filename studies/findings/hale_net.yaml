# studies/hale_net.yaml at a size for two cores.
name: hale_net
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
architectures:
  - hale_net
  - {hale_net: {frozen: []}}
  - {hale_net: {tuned: null}}
  - efficientnet_b0
  - {convlstm: {frames: 4, training: {batch_size: 8, epochs: 10}}}
  - {resnet_convlstm: {frames: 4, training: {batch_size: 8, learning_rate: 1e-4}}}
views: [motion]
seeds: [0, 1, 2, 3, 4]
frames: {size: 64, per_clip: 4}
training: {epochs: 3, learning_rate: 1e-3}
active:
  architectures: [hale_net]
  rules: [hale, hale_published, random]
  budgets: [10, 20, 30, 40]
resources: {keep_weights: false}
