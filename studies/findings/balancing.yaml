# studies/balancing.yaml on public data, at a size for two cores. The three Fashion-MNIST pairs are related.
name: balancing
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
  - {name: elpv, path: ../data/elpv, positive: defective, max_per_class: 450}
  - {name: shirt, path: ../data/fashion, positive: shirt, negative: t-shirt, max_per_class: 450}
  - {name: coat, path: ../data/fashion, positive: coat, negative: pullover, max_per_class: 450}
  - {name: sandal, path: ../data/fashion, positive: sandal, negative: sneaker, max_per_class: 450}
balance_percent: [1, 5, 10, 25, 50, 75]
balancers: [none, ros, rus, near_miss, tomek, enn, oss, smote, augment,
  {dcgan: {width: 16, epochs: 200}}, {deep_smote: {width: 16, epochs: 40}}]
architectures: [resnet18.tv_in1k]
seeds: [0, 1]
frames: {size: 32, per_clip: 3}
training: {epochs: 2, learning_rate: 3e-4}
resources: {keep_weights: false}
