# 20 σ × 3 bands on one base model. `total_seconds` in the results is what each cell would cost alone.
name: sweep
datasets:
  - {name: fights, path: ../data/fights/manifest.csv, positive: fight}
architectures: [mobilenetv2_100]
selectors: [safe, border, average]
sigma: [0.02, 0.04, 0.06, 0.08, 0.1, 0.12, 0.14, 0.16, 0.18, 0.2, 0.22, 0.24, 0.26, 0.28, 0.3, 0.32, 0.34, 0.36,
  0.38, 0.4]
views: [motion]
frames: {size: 64, per_clip: 5}
training: {epochs: 3, learning_rate: 1e-3, dropout: 0.3}
confidence: {controls: false}
resources: {keep_weights: false}
