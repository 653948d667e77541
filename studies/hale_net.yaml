# HALE-Net against its clip baselines and its own parts, and its query rules against random. It needs a GPU.
# The paper's data: {path: data/ucf, layout: ucf_crime, positive: [Abuse, Assault, Fighting], negative: Normal}
name: hale_net
datasets:
  - {name: fights, path: data/fights/manifest.csv, positive: fight}
architectures:
  - hale_net
  - {hale_net: {frozen: []}}   # the forest on EfficientNet-B0 alone
  - {hale_net: {tuned: null}}  # the forest on MobileNetV2 alone
  - efficientnet_b0            # the network's own head
  - {convlstm: {training: {batch_size: 8, learning_rate: 1e-3}}}
  - {resnet_convlstm: {training: {batch_size: 8}}}
seeds: [0, 1, 2, 3, 4]
frames: {size: 256}
training: {epochs: 10, learning_rate: 1e-4}
active:
  architectures: [hale_net]
  rules: [hale, hale_published, margin, feature_entropy, k_center, badge, typiclust, random]
  budgets: [5, 10, 20, 30, 40, 60]
