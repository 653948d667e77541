# Where to start for video: the best on validation of those tried on the surveillance fights (docs/findings.md).
# Point `path` at your own clips, and give groups in a manifest where several clips share a source.
name: recommended
datasets:
  - {name: fights, path: data/fights/manifest.csv, positive: fight}
views: [motion]
balancers: [logit_adjust]  # changes nothing when the classes are level
architectures: [resnet18.tv_in1k, {linear: {frozen: resnet18.tv_in1k, c: 0.003}}]
split: {folds: 5}
frames: {size: 96, per_clip: 10}
training: {epochs: 3, augment: {rotation: 10, scale: 0.2, brightness: 0.4}}
report: {metric: clip_g_mean}
