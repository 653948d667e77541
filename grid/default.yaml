# The embedded default: five pairs of digits that are easily confused. The second of each is made rare.
name: demo
datasets:
  - {digits: [3, 8]}
  - {digits: [1, 8]}
  - {digits: [5, 9]}
  - {digits: [7, 9]}
  - {digits: [3, 9]}
balance_percent: [5, 25]
balancers: [none, ros, rus, smote, tomek]
architectures: [resnet18.tv_in1k]
frames: {size: 32}
training: {epochs: 2, learning_rate: 1e-4}
