# Debian's package dataset-fashion-mnist has the files.
pipeline:
  - from_tensor_slices:
      image: {idx: /usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz}
      label: {idx: /usr/share/datasets/fashion-mnist/train-labels-idx1-ubyte.gz}
  - global_shuffle: {seed: 7}
  - map: {fn: normalize, field: image, mean: 72.94, std: 90.02}
  - batch: 128
strategy:
  replicas: auto
