# The balancing review's whole grid: 5 data sets × 6 levels × 11 balancers × 3 seeds. It needs a GPU.
# Unpack each download under studies/data. SCVD stands in for the review's "RLVSD", which is probably RLVS again.
name: balancing
datasets:
  - {name: airtlab, path: data/airtlab, layout: airtlab}
  - {name: rwf2000, path: data/rwf2000, layout: rwf2000}
  - {name: rlvs, path: data/rlvs, layout: rlvs}
  - {name: scvd, path: data/scvd, layout: scvd}
  - {name: ubi_fights, path: data/ubi_fights, layout: ubi_fights}
balance_percent: [1, 5, 10, 25, 50, 75]
balancers: [none, ros, rus, near_miss, tomek, enn, oss, smote, augment, dcgan, deep_smote]
architectures: [resnet18.tv_in1k]
seeds: [0, 1, 2]
frames: {size: 224}
training: {epochs: 2, batch_size: 32, learning_rate: 1e-4}
