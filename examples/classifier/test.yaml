pipeline:
  - from_tensor_slices:
      image: {idx: /usr/share/datasets/fashion-mnist/t10k-images-idx3-ubyte.gz}
      label: {idx: /usr/share/datasets/fashion-mnist/t10k-labels-idx1-ubyte.gz}
  - map: {fn: normalize, field: image, mean: 72.94, std: 90.02}
  - batch: 512
