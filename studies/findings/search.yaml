# A 50-point sweep of σ beside a search of 12 trials; benchmarks/search.py reads this study's folder.
name: search
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
architectures: [mobilenetv2_100]
selectors: [border]
sigma: [0.01, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 0.1, 0.11, 0.12, 0.13, 0.14, 0.15, 0.16, 0.17,
  0.18, 0.19, 0.2, 0.21, 0.22, 0.23, 0.24, 0.25, 0.26, 0.27, 0.28, 0.29, 0.3, 0.31, 0.32, 0.33, 0.34, 0.35,
  0.36, 0.37, 0.38, 0.39, 0.4, 0.41, 0.42, 0.43, 0.44, 0.45, 0.46, 0.47, 0.48, 0.49, 0.5]
views: [motion]
seeds: [0, 1, 2]
frames: {size: 64, per_clip: 5}
training: {epochs: 3, learning_rate: 1e-3, dropout: 0.3}
confidence: {controls: false}
search: {trials: 12}
resources: {keep_weights: false}
